#!/bin/sh
# Trains shipped models again: retrain.sh FOLDER [NAME ...]. Repeat it to resume.
set -e
data=$(dirname "$0")/../../packages/sim-data/datasets
folder=${1:?give a folder for the models}
shift
train() { # OUTPUT MOLECULE OPTIONS...
    output=$folder/$1 molecule=$data/$2
    shift 2
    [ -d "$output" ] ||
        densnet train "$molecule/train" --validation "$molecule/validation" -o "$output" "$@"
}
polish="--density-steps 0 --weight-decay 0"

for name in ${*:-ethanol ethanethiol resorcinol polythiophene}; do
    if [ "$name" != polythiophene ]; then
        train first ethanol
        train base ethanol --init "$folder/first" --density-steps 4000 --energy-steps 8000 --learning-rate 0.002
    fi
    case $name in
    ethanol)
        train ethanol ethanol --init "$folder/base" $polish --energy-steps 2500 --learning-rate 0.0007
        ;;
    ethanethiol)
        train thiol-1 ethanethiol --init "$folder/base" --learning-rate 0.003 \
            --density-steps 4000 --energy-steps 12000
        train thiol-2 ethanethiol --init "$folder/thiol-1" --learning-rate 0.001 --weight-decay 0 \
            --density-steps 900 --energy-steps 0 --points 1024 --dipole-weight 0.03
        train ethanethiol ethanethiol --init "$folder/thiol-2" $polish --energy-steps 3500 --learning-rate 0.001
        ;;
    resorcinol)
        train resorcinol resorcinol --init "$folder/base" --learning-rate 0.003 \
            --density-steps 3500 --energy-steps 10000 --batch 6
        ;;
    polythiophene)
        [ -d "$folder/pilot" ] || densnet train "$data"/polythiophene/train/xtb-* -o "$folder/pilot" \
            --init ethanethiol --batch 4 --density-steps 500 --energy-steps 1200
        train chain-1 polythiophene --init "$folder/pilot" --batch 4 --learning-rate 0.004 \
            --density-steps 600 --energy-steps 0 --charge-weight 0.5
        train chain-2 polythiophene --init "$folder/chain-1" --batch 4 --learning-rate 0.004 \
            --density-steps 4500 --energy-steps 7000 --charge-weight 0.3 --dipole-weight 0.15
        train polythiophene polythiophene --init "$folder/chain-2" --batch 4 --learning-rate 0.003 \
            --density-steps 6000 --energy-steps 14000 --charge-weight 0.15 --dipole-weight 0.05 \
            --points 768 --weight-decay 0.03
        ;;
    *) echo "no shipped model is named $name" >&2 && exit 1 ;;
    esac
done
