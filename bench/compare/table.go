//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

type table struct {
	settings []string
	rows     []row
}

// print writes Markdown. It returns an error if a probe failed or Rondo failed a
// request, but not for a missed target.
func (t *table) print(w io.Writer) (err error) {
	fmt.Fprintf(w, "- %s\n\n", strings.Join(t.settings, "\n- "))
	columns := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	line := func(cells ...string) { fmt.Fprintf(columns, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	titles := []string{"what", "Rondo", "p99", "against", "theirs", "p99", "ratio", "spread", "target"}
	line(titles...)
	line(slices.Repeat([]string{"---"}, len(titles))...)
	var notes strings.Builder
	for _, r := range t.rows {
		line(r.formatCells()...)
		for _, p := range append([]*probe{r.rondo}, r.baselines...) {
			if errorText := p.formatErrors(); errorText != "" {
				fmt.Fprintf(&notes, "\n- %s, %s: %s", r.name, p.name, errorText)
				if p.err != nil || p == r.rondo {
					err = errors.New("some measurements failed; see below the table")
				}
			}
		}
	}
	err = errors.Join(err, columns.Flush())
	fmt.Fprintln(w, notes.String())
	return err
}

func (r row) formatCells() []string {
	rondoValue, rondoP99 := r.rondo.formatSummary(r.unit)
	evaluated, baselineCells := r.rondo.values(), make([]string, 4)
	if len(r.baselines) > 0 {
		baseline := slices.MaxFunc(r.baselines, func(a, b *probe) int { return int(median(a.values()) - median(b.values())) })
		baselineValues := baseline.values()
		evaluated = evaluated[:min(len(evaluated), len(baselineValues))]
		for i := range evaluated {
			evaluated[i] /= baselineValues[i]
		}
		baselineCells[0], baselineCells[3] = baseline.name, formatNumber(median(evaluated))
		baselineCells[1], baselineCells[2] = baseline.formatSummary(r.unit)
	}
	spread := ""
	if len(evaluated) > 1 {
		spread = formatNumber(slices.Min(evaluated)) + "–" + formatNumber(slices.Max(evaluated))
	}
	return slices.Concat([]string{r.name, rondoValue, rondoP99}, baselineCells, []string{spread, r.target.evaluate(evaluated)})
}

func (g target) evaluate(values []float64) string {
	value := median(values)
	text, met := fmt.Sprint("≥ ", g.lowerBound), value >= g.lowerBound
	if g.upperBound > 0 {
		text, met = fmt.Sprint("≤ ", g.upperBound), value <= g.upperBound
	}
	switch {
	case g == target{}:
		return ""
	case met && len(values) > 0:
		return text + " met"
	default:
		return text + " MISSED"
	}
}

func (p *probe) values() (values []float64) {
	for _, s := range p.samples {
		values = append(values, s.value)
	}
	return values
}

func (p *probe) formatSummary(unit string) (value, p99 string) {
	if len(p.samples) == 0 {
		return "failed", ""
	}
	var tails []float64
	for _, s := range p.samples {
		tails = append(tails, milliseconds(s.p99))
	}
	if tail := median(tails); tail > 0 {
		p99 = formatNumber(tail) + " ms"
	}
	return formatNumber(median(p.values())) + unit, p99
}

func (p *probe) formatErrors() string {
	if p.err != nil {
		return p.err.Error()
	}
	for _, s := range p.samples {
		if s.errorSummary != "" {
			return s.errorSummary
		}
	}
	return ""
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func formatNumber(x float64) string {
	if x >= 100 && !math.IsInf(x, 0) {
		return humanize.Comma(int64(math.Round(x)))
	}
	return fmt.Sprintf("%.3g", x)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
