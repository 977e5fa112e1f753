# Draws the first table of performance.md. Run it in this folder.
set terminal pngcairo size 820,460 font ",12"
set output "performance.png"
set datafile separator "|"
rows = "< grep -m5 -E '^\\| [0-9]+ \\|.* [nµm]s \\|' ../performance.md"

set title "Adam's step against PyTorch's fused CPU step, on one thread"
set xlabel "entries of x"
set ylabel "speed-up"
set logscale x
set format x "10^{%T}"
set xrange [60:5e7]
set yrange [0:8]
set grid linecolor "#dddddd" linetype 1
set border 3
set tics nomirror

plot rows using 2:5 title "float" with linespoints linewidth 2 pointtype 7 linecolor "#332288", \
     rows using 2:8 title "double" with linespoints linewidth 2 pointtype 5 linecolor "#ee7733", \
     1 title "PyTorch" with lines dashtype 2 linecolor "black"
