# On each machine, add --machine_rank N and --main_process_ip ADDRESS. The run folder must be on a shared disk.
# num_processes counts the GPUs of all the machines.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 4
gpu_ids: all
main_process_port: 29500
rdzv_backend: static
same_network: true
