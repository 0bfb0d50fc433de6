"""What the studies augment, stream, fewshot and lifecycle share. It is not a study."""
