#!/bin/sh
# Makes every shard below that is missing. Options, such as --workers, go to sim-data.
set -e
cd "$(dirname "$0")"
slit="--potential checks/slit.json --spacing 1 --temperature 0.8 --steps 40000 --chemical-potential"
canonical="--canonical --spacing 0.25 --steps 20000 --temperature 0.625 0.65 0.75 0.8 0.9 1 1.05 1.2 1.3 1.4 1.6 1.8"
while read -r name options; do
    [ -d "$name.zarr" ] || sim-data fields "$name.zarr" $options "$@"
done <<SHARDS
train/planar-1 --seed 1 --symmetry planar --count 70 --steps 40000
train/cubic-2 --seed 2 --symmetry cubic --count 70 --steps 40000
train/axial-3 --seed 3 --symmetry axial --count 50 --steps 40000
test/planar-101 --seed 101 --symmetry planar --count 16 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
test/axial-102 --seed 102 --symmetry axial --count 12 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
test/cubic-103 --seed 103 --symmetry cubic --count 26 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
train/planar-4 --seed 4 --symmetry planar --count 100 --steps 40000
train/cubic-5 --seed 5 --symmetry cubic --count 110 --steps 40000
train/axial-6 --seed 6 --symmetry axial --count 60 --steps 40000
train/planar-7 --seed 7 --symmetry planar --count 40 --steps 50000 --temperature 0.65 0.68 0.72 0.76 0.82 0.9 0.95 1.05
checks/slit-filling $slit -4.3 -4.1 -3.9 -3.8 -3.7 -3.6 -3.4 --start-empty
checks/slit-emptying $slit -3.9 -3.8 -3.7 -3.6 -3.5 -3.3
canonical/planar-201 --seed 201 --symmetry planar --count 40 $canonical
canonical/cubic-202 --seed 202 --symmetry cubic --count 40 $canonical
SHARDS
