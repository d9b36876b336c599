def push_run(*a): pass
