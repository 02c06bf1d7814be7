package main

import (
	"strings"
	"testing"
)

func TestTableHoldsEachFigureToItsTarget(t *testing.T) {
	var (
		twice   = figure{name: "f", unit: "ms", summary: median, target: target{"twice", func(value, floor float64) bool { return value <= 2*floor }}}
		tailed  = figure{name: "f", unit: "ms", summary: median, target: twice.target, tail: 25}
		rivaled = figure{name: "f", unit: "ms", summary: median, overstory: comparison{quoted: 80}.beaten(8)}
		idle    = figure{name: "f", unit: "%", summary: mean, target: twice.target}
	)
	type samples = []float64
	for _, c := range []struct {
		result result
		row    string
	}{
		{result{twice, samples{900, 100, 400}, samples{200, 1, 300}, nil}, "f 3 median 400 ms 900 ms 200 ms 2.00 - twice met"},
		{result{twice, samples{401}, samples{200}, nil}, "f 1 median 401 ms 401 ms 200 ms 2.00 - twice MISSED"},
		{result{idle, samples{0, 0, 6}, samples{0.02}, nil}, "f 3 mean 2.00 % 6.00 % 0.0200 % 100.00 - twice MISSED"},
		{result{tailed, samples{2, 2, 25}, samples{2}, nil}, "f 3 median 2.00 ms 25.0 ms 2.00 ms 1.00 - twice, p99 at most 25 ms met"},
		{result{tailed, samples{2, 2, 26}, samples{2}, nil}, "f 3 median 2.00 ms 26.0 ms 2.00 ms 1.00 - twice, p99 at most 25 ms MISSED"},
		{result{rivaled, samples{10}, samples{5}, nil}, "f 1 median 10.0 ms 10.0 ms 5.00 ms 2.00 80.0 ms, 8.0 times (quoted) 8 times faster than Overstory met"},
		{result{rivaled, samples{10}, samples{5}, samples{60, 80}}, "f 1 median 10.0 ms 10.0 ms 5.00 ms 2.00 70.0 ms, 7.0 times (median of 2) 8 times faster than Overstory MISSED"},
	} {
		var table strings.Builder
		if err := writeTable(&table, []result{c.result}); err != nil {
			t.Fatal(err)
		}
		_, row, _ := strings.Cut(table.String(), "\n")
		if got := strings.Join(strings.Fields(row), " "); got != c.row {
			t.Errorf("got  %s\nwant %s", got, c.row)
		}
	}
}
