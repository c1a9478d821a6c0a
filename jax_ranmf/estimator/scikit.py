"""The estimator with scikit-learn's bases: `clone`, `get_params`, pipelines and the rest."""

from typing import Any

from sklearn.base import BaseEstimator, ClusterMixin

from jax_ranmf.estimator.model import Model


class RANMF(Model, ClusterMixin, BaseEstimator):
    __doc__ = Model.__doc__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _repr_html_inner(self) -> str:
        """What a notebook shows: once fitted, the finding in place of scikit-learn's diagram."""
        if not hasattr(self, "labels_"):
            return super()._repr_html_inner()
        from jax_ranmf.report.page import notebook_html

        return notebook_html(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self)} | (
            {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        )
