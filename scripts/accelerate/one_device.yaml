# One GPU if there is one, or else the CPU.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_processes: 1
