"""Kafka: the cluster's topics, readers, transactional writers, and the group lease that shares out the work."""
