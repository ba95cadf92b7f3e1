"""Times each feature through the interface that users call, beside a peer. Each module here is one topic."""
