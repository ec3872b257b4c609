#!/bin/sh
# Trains shipped models again: retrain.sh FOLDER [NAME ...]. Repeat it to resume.
set -e
data=$(dirname "$0")/../sim-data/datasets
folder=$1
shift
train() {
    output=$folder/$1 molecule=$data/$2
    shift 2
    [ -d "$output" ] ||
        densnet train "$molecule/train" --validation "$molecule/validation" -o "$output" "$@"
}
train base ethanol
train ethanol ethanol --init "$folder/base" --density-steps 4000 --energy-steps 8000 --learning-rate 0.002
for name in ${*:-ethanethiol resorcinol}; do
    case $name in
    ethanol) ;;
    ethanethiol) train $name $name --init "$folder/ethanol" --density-steps 4000 --energy-steps 12000 --learning-rate 0.003 ;;
    resorcinol) train $name $name --init "$folder/ethanol" --density-steps 3500 --energy-steps 10000 --learning-rate 0.003 --batch 6 ;;
    *) echo "no shipped model is named $name" >&2 && exit 1 ;;
    esac
done
