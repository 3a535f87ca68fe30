#!/usr/bin/env bash
# Runs what results/store/ lacks, most important first. Then publishes its CSVs, and rebuilds the report.
# Usage: benchmarks/publish.sh DATA [options for bench run]. DATA holds CUB and FLO.
set -euo pipefail
data=$1 more=("${@:2}") store=results/store

run() { bench run --results "$store" --data "$data" --precision fp32 --budget quick "$@" "${more[@]}"; }
each() { printf -- "--$1=%s\n" "${@:2}"; }
mapfile -t six < <(each method f-clswgan vaegan tf-vaegan sa-wgan sa-vaegan gdan)
mapfile -t closed < <(each method eszsl sae gaussian blend gaussian-em)
mapfile -t tables < <(each study gdan-{table-2,table-3,figure-4,figure-5} sa-gan-{table-{2,3,5,6,7},figure-{5,7}})
mapfile -t figures < <(each study sa-gan-figure-{1,4,6,8})

run --seeds 1 --study benchmarks/regression.toml
run --seeds 5 --dataset CUB "${six[@]}" "${closed[@]}"
run --seeds 3 --dataset CUB
run --seeds 3 --dataset CUB "${tables[@]}"
run --seeds 3 --dataset FLO "${six[@]}" "${closed[@]}"
run --seeds 3 --dataset CUB --embedding sent "${closed[@]}"
run --seeds 1 --dataset CUB --method gdan --method f-clswgan --budget paper
run --seeds 1 --dataset CUB "${figures[@]}"
run --seeds 5 --dataset glyphs --all

cp "$store"/*.csv results/
cp "$store"/studies/*.toml results/studies/
bench report --results results --out reports
