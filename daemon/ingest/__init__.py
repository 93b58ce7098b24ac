"""From messages to rows and labels: senders' clocks, the merge of partitions, and alignment."""
