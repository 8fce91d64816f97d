package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/internal/cli/plan"
)

const (
	// chartEdgeRowCount is the number of most and of least loaded servers shown, to fit one screen.
	chartEdgeRowCount = 8
	// chartWidth leaves space for names and counts in 80 columns.
	chartWidth = 30
)

func describePlan(r *report, params plan.Params, result plan.Result) {
	changed := params.Add > 0 || params.Remove > 0
	keys, servers := formatCount(result.Keys, "key"), formatCount(len(params.Servers), "server")
	if changed {
		servers = humanize.Comma(int64(len(params.Servers))) + " → " + formatCount(len(params.Servers)+params.Add-params.Remove, "server")
	}
	if result.Copies > 1 {
		keys += fmt.Sprintf(" in %d copies", result.Copies)
	}
	r.writeHeading("%s with %s: %s on %s", result.Scheme, result.Hash, keys, servers)
	r.startParagraph()
	drawLoadChart(r, result, changed)
	r.startParagraph()
	if result.Unsettled {
		r.writeLine("Balancing was cut short. A real ring would go on, and may get more even.")
	}
	if !changed {
		r.writeFields(row{"Fullest", fmt.Sprintf("%.3f times its share", result.MaxOverMean)})
		return
	}
	r.writeFields(
		row{"Fullest", fmt.Sprintf("%.3f times its share, from %.3f", result.MaxOverMean, result.MaxOverMeanBefore)},
		row{"Moved", fmt.Sprintf("%s (%.2f%%); the ideal is %.2f%%", humanize.Comma(int64(result.Moved)), 100*result.MovedFraction, 100*result.IdealFraction)},
	)
}

// drawLoadChart draws each remaining server's load relative to its share, in descending order.
func drawLoadChart(r *report, result plan.Result, changed bool) {
	loads := slices.DeleteFunc(slices.Clone(result.Servers), func(load plan.Load) bool { return load.Removed })
	slices.SortStableFunc(loads, func(x, y plan.Load) int { return cmp.Compare(y.OverMean, x.OverMean) })
	rows := []row{{"SERVER", "WEIGHT", "BEFORE", "KEYS", "OF SHARE", ""}}
	for i, load := range loads {
		switch hidden := len(loads) - 2*chartEdgeRowCount; {
		case hidden < 2 || i < chartEdgeRowCount || i >= chartEdgeRowCount+hidden:
			rows = append(rows, row{
				load.Name, load.Weight, humanize.Comma(int64(load.Before)), humanize.Comma(int64(load.After)),
				formatPercent(load.OverMean), formatChartBar(load.OverMean / result.MaxOverMean),
			})
		case i == chartEdgeRowCount:
			rows = append(rows, row{"… " + humanize.Comma(int64(hidden)) + " more", "", "", "", "", ""})
		}
	}
	if !changed {
		before := slices.Index(rows[0], "BEFORE")
		for i := range rows {
			rows[i] = slices.Delete(rows[i], before, before+1)
		}
	}
	r.writeTable(rows[0], rows[1:])
}

// formatChartBar has a resolution of 1/8 column, as loads often differ by only a few percent.
func formatChartBar(fraction float64) string {
	eighths := int(math.Round(fraction * chartWidth * 8))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
