#!/bin/bash
#SBATCH --ntasks=64 --cpus-per-task=1 --mem-per-cpu=3G --time=04:00:00 --requeue
# Labels frames.xyz on a Dask cluster that lives inside this allocation. Submit it from a shared
# folder, with the environment active. Submitting it again resumes.
set -euo pipefail
export OMP_NUM_THREADS=1

private=$(mktemp -d "$PWD/.dask-XXXXXX")
trap 'kill $(jobs -p); rm -r "$private"' EXIT

# Whoever can talk to a scheduler can run code as you, so all three parts share one secret key.
openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=dask \
    -keyout "$private/key" -out "$private/cert" 2>/dev/null
tls=DASK_DISTRIBUTED__COMM__TLS
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True "${tls}__CA_FILE=$private/cert"
for role in SCHEDULER WORKER CLIENT; do
    export "${tls}__${role}__CERT=$private/cert" "${tls}__${role}__KEY=$private/key"
done

file=$private/scheduler.json
shared=(--scheduler-file "$file" --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0)
dask scheduler "${shared[@]}" --port 0 &
until [ -s "$file" ]; do kill -0 $!; sleep 1; done
srun dask worker "${shared[@]}" --nthreads 1 --memory-limit 0 &

sim-data label frames.xyz -o labels.zarr --scheduler "$file"
