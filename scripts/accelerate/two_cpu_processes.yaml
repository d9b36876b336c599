# MULTI_GPU is right: under MULTI_CPU, accelerate starts one process unless MPI is set up.
# On a machine that has GPUs, add --use_cpu to the script's flags.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
main_process_ip: 127.0.0.1
