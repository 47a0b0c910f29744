"""`infer`: each new document's mixture. The inference itself is the model's `encode`."""
