#!/bin/sh
# Trains shipped models again: retrain.sh FOLDER [NAME ...]. Repeat it to resume.
set -e
data=$(dirname "$0")/../sim-data/datasets
folder=${1:?give a folder for the models}
shift
train() { # OUTPUT MOLECULE OPTIONS...
    output=$folder/$1 molecule=$data/$2
    shift 2
    [ -d "$output" ] ||
        densnet train "$molecule/train" --validation "$molecule/validation" -o "$output" "$@"
}
polish="--density-steps 0 --weight-decay 0"

train first ethanol
train base ethanol --init "$folder/first" --density-steps 4000 --energy-steps 8000 --learning-rate 0.002
for name in ${*:-ethanol ethanethiol resorcinol}; do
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
    *) echo "no shipped model is named $name" >&2 && exit 1 ;;
    esac
done
