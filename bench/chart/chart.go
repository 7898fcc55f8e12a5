// Package chart draws the manual's bar chart as an SVG that follows the reader's light or dark theme.
package chart

import (
	"cmp"
	"fmt"
	"html"
	"slices"
)

// Bar is one contender.
type Bar struct {
	Label string
	Value float64
	Ours  bool // drawn in colour
}

const (
	width, margin      = 760, 24
	top, pitch, height = 80, 34, 22
	barsLeft, longest  = 272, 400

	style = `text{font:14px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:18px;font-weight:600}.note{font-size:13px;fill:#59636e}.ours text{font-weight:600}
.card{fill:#fff;stroke:#d1d9e0}.bar{fill:#b7bfc8}.ours .bar{fill:#0969da}
@media (prefers-color-scheme:dark){text{fill:#f0f6fc}.note{fill:#9198a1}
.card{fill:#0d1117;stroke:#3d444d}.bar{fill:#4d5560}.ours .bar{fill:#4493f8}}`
)

// Bars draws one or more bars from zero, the shortest first.
func Bars(title, note, unit string, bars []Bar) []byte {
	bars = slices.SortedFunc(slices.Values(bars), func(a, b Bar) int { return cmp.Compare(a.Value, b.Value) })
	bottom := top + len(bars)*pitch + margin/2
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
<style>%[4]s</style>
<rect class="card" x=".5" y=".5" width="%[5]d" height="%[6]d" rx="8"/>
<text class="title" x="%[7]d" y="36">%[3]s</text>
<text class="note" x="%[7]d" y="57">%[8]s</text>
`, width, bottom, html.EscapeString(title), style, width-1, bottom-1, margin, html.EscapeString(note))

	for i, bar := range bars {
		class, length := "theirs", longest*bar.Value/bars[len(bars)-1].Value
		if bar.Ours {
			class = "ours"
		}
		svg = fmt.Appendf(svg, `<g class="%s" transform="translate(%d %d)"><text x="-12" y="16" text-anchor="end">%s</text>`+
			`<rect class="bar" width="%.1f" height="%d" rx="3"/><text x="%.1f" y="16">%.1f %s</text></g>`+"\n",
			class, barsLeft, top+i*pitch, html.EscapeString(bar.Label), length, height, length+8, bar.Value, html.EscapeString(unit))
	}
	return append(svg, "</svg>\n"...)
}
