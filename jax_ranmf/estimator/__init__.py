"""The whole job, from a network to its clusters. docs/method.md explains the stages."""
