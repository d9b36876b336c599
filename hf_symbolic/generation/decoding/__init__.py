"""Drawing tokens under the grammar and the constraints."""
