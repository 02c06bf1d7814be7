package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

const (
	mebibyte = 1 << 20
	// drift is the share by which a gauge may rise, beside its slack, and still count as level.
	drift = 0.1
	// minSamples gives each third of a soak a median.
	minSamples = 9
)

// A gauge is something that the fleet could leak.
type gauge struct {
	name   string
	metric string  // of the fleet's; those of the disk have none
	unit   float64 // of all that follows
	slack  float64 // the work in hand moves it by this much
	perRun float64 // what each run adds by design
}

const filesGauge, recordsGauge = "files (MiB)", "records (MiB)"

var gauges = []gauge{
	{name: "memory (MiB)", metric: "process_resident_memory_bytes", unit: mebibyte, slack: 16},
	{name: "goroutines", metric: "go_goroutines", unit: 1, slack: 30},
	{name: "descriptors", metric: "process_open_fds", unit: 1, slack: 15},
	{name: filesGauge, unit: mebibyte, slack: 16},
	// The checks need every record, so none reaches the end of its retention.
	{name: recordsGauge, unit: mebibyte, perRun: 0.125},
}

// A sample is the gauges at one moment.
type sample struct {
	runs     int
	readings map[string]float64 // by the gauge's name
}

func (s sample) String() string {
	text := fmt.Sprint("runs ", s.runs)
	for _, g := range gauges {
		text += fmt.Sprintf(", %s %.0f", g.name, s.readings[g.name])
	}
	return text
}

func (d *drill) sample(ctx context.Context) (sample, error) {
	s := sample{runs: d.jobsSoFar(), readings: map[string]float64{}}
	metrics, err := d.metricsText(ctx)
	if err != nil {
		return s, err
	}
	if s.readings[filesGauge], s.readings[recordsGauge], err = diskUse(d.data); err != nil {
		return s, err
	}
	for _, g := range gauges {
		if g.metric != "" {
			_, rest, _ := strings.Cut(metrics, "\n"+g.metric+" ")
			value, _, _ := strings.Cut(rest, "\n")
			if s.readings[g.name], err = strconv.ParseFloat(value, 64); err != nil {
				return s, fmt.Errorf("the fleet's metrics have no %s", g.metric)
			}
		}
		s.readings[g.name] /= g.unit
	}
	return s, nil
}

func (d *drill) metricsText(ctx context.Context) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://fleet/metrics", nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+d.token)
	res, err := d.api.HTTP.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return string(text), err
}

// diskUse returns the bytes of a data folder's streams and repositories, which are its records, and those of its other files.
func diskUse(data string) (files, records float64, _ error) {
	err := filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // the fleet is at work
		case err != nil:
			return err
		case !info.Mode().IsRegular():
		case strings.HasPrefix(path, filepath.Join(data, "nats")), strings.Contains(path, "/repo.git/"):
			records += float64(info.Size())
		default:
			files += float64(info.Size())
		}
		return nil
	})
	return files, records, err
}

// level returns the gauge's medians in the middle and the last third of a soak,
// and the most that the last may be. In the first third the fleet warms up.
func (g gauge) level(samples []sample) (middle, last, most float64) {
	median := func(third int, of func(sample) float64) float64 {
		var values []float64
		for _, s := range samples[third*len(samples)/3 : (third+1)*len(samples)/3] {
			values = append(values, of(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	reading, runs := func(s sample) float64 { return s.readings[g.name] }, func(s sample) float64 { return float64(s.runs) }
	middle = median(1, reading)
	return middle, median(2, reading), middle*(1+drift) + g.slack + g.perRun*(median(2, runs)-median(1, runs))
}

func leaks(samples []sample) (found []violation) {
	if len(samples) < minSamples {
		return []violation{{"level", fmt.Sprintf("%d samples are too few to tell", len(samples))}}
	}
	for _, g := range gauges {
		if middle, last, most := g.level(samples); last > most {
			found = append(found, violation{"level", fmt.Sprintf("%s rose from %.1f to %.1f, past %.1f", g.name, middle, last, most)})
		}
	}
	return found
}

func writeLevels(w io.Writer, samples []sample) error {
	if len(samples) < minSamples {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nMEDIAN OF %d SAMPLES\tMIDDLE THIRD\tLAST THIRD\tAT MOST\n", len(samples))
	for _, g := range gauges {
		middle, last, most := g.level(samples)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\n", g.name, middle, last, most)
	}
	return table.Flush()
}
