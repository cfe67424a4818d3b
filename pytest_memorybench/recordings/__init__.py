"""The gateway that stands between a provider and its model, and the replies that it keeps."""
