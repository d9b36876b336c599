def write_model_card(*a): pass
