#!/bin/sh
# Make the four shipped kernels anew, as is needed after ljts is retrained or a wall is changed.
# Run it in the repository's root. Further arguments, such as --workers 4, go to each command.
set -e
for wall in carbon-slit silica-cylinder; do
    for state in nitrogen:77.355 argon:87.3; do
        gas=${state%:*}
        cdft pore-kernel "$wall" --gas "$gas" --temperature "${state#*:}" --overwrite \
            -o "packages/cdft/src/cdft/porosimetry/shipped/$wall-$gas" "$@"
    done
done
