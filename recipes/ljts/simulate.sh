#!/bin/sh
# Makes every shard below that is missing. Options, such as --workers, go to sim-data.
set -e
cd "$(dirname "$0")/../../packages/sim-data/datasets/ljts"
slit="--potential checks/slit.json --spacing 1 --temperature 0.8 --steps 40000 --chemical-potential"
bumps="--potential checks/bumps.json --steps 30000 --temperature"
canonical="--canonical --spacing 0.25 --steps 20000 --temperature 0.625 0.65 0.75 0.8 0.9 1 1.05 1.2 1.3 1.4 1.6 1.8"
while read -r kind name options; do
    [ -d "$name.zarr" ] || sim-data "$kind" "$name.zarr" $options "$@"
done <<SHARDS
fields train/planar-1 --seed 1 --symmetry planar --count 70 --steps 40000
fields train/cubic-2 --seed 2 --symmetry cubic --count 70 --steps 40000
fields train/axial-3 --seed 3 --symmetry axial --count 50 --steps 40000
fields test/planar-101 --seed 101 --symmetry planar --count 16 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
fields test/axial-102 --seed 102 --symmetry axial --count 12 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
fields test/cubic-103 --seed 103 --symmetry cubic --count 26 --steps 80000 --temperature 0.7 0.8 1 1.2 1.5
fields train/planar-4 --seed 4 --symmetry planar --count 100 --steps 40000
fields train/cubic-5 --seed 5 --symmetry cubic --count 110 --steps 40000
fields train/axial-6 --seed 6 --symmetry axial --count 60 --steps 40000
fields train/planar-7 --seed 7 --symmetry planar --count 40 --steps 50000 --temperature 0.65 0.68 0.72 0.76 0.82 0.9 0.95 1.05
fields checks/slit-filling $slit -4.3 -4.1 -3.9 -3.8 -3.7 -3.6 -3.4 --start-empty
fields checks/slit-emptying $slit -3.9 -3.8 -3.7 -3.6 -3.5 -3.3
fields canonical/planar-201 --seed 201 --symmetry planar --count 40 $canonical
fields canonical/cubic-202 --seed 202 --symmetry cubic --count 40 $canonical
states train/states-11 --seed 11 --count 130
states train/states-12 --seed 12 --start-empty --temperature 0.95 1.02 1.07 1.12 1.17 1.25 1.35 --chemical-potential -3.35 -3.22 -3.1 -2.98 -2.86 -2.7
states train/states-13 --seed 13 --steps 30000 --temperature 0.66 0.76 0.86 0.94 0.98 1.03 --chemical-potential -3.35 -3.2 -3.05
fields train/planar-14 --seed 14 --symmetry planar --crowded --count 220 --steps 8000
fields train/axial-15 --seed 15 --symmetry axial --crowded --count 80 --steps 10000
fields train/cubic-16 --seed 16 --symmetry cubic --crowded --count 50 --steps 10000
fields checks/bumps-0.85 $bumps 0.85 --chemical-potential -3.1
fields checks/bumps-1.11 $bumps 1.11 --chemical-potential -2.6
fields checks/bumps-1.5 $bumps 1.5 --chemical-potential -2.5
SHARDS
