"""Records in, outputs out, on event time. It knows no Kafka, HTTP or wall clock, and repeats exactly."""
