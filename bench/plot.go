package main

import (
	"fmt"
	"image/color"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// A series is one strategy's herd.
type series struct {
	name string
	herdResult
}

// plotHerd draws the requests that the server has received, over time. The
// file's extension chooses the format.
func plotHerd(file string, h herd, all ...series) error {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%d callers, a server that admits %d calls a second", h.callers, h.rate)
	p.X.Label.Text, p.Y.Label.Text = "seconds", "requests received so far"
	p.X.Tick.Marker, p.Y.Tick.Marker = ticksEvery(5), ticksEvery(1000)
	p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = vg.Points(-12), vg.Points(-30), vg.Points(3)
	p.Legend.Top = true
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 235}, color.Gray{Y: 235}
	p.Add(grid)

	// Okabe and Ito's colours, which colour-blind readers can tell apart.
	palette := []color.RGBA{{213, 94, 0, 255}, {230, 159, 0, 255}, {204, 121, 167, 255}, {0, 114, 178, 255}, {0, 158, 115, 255}}
	for i, s := range all {
		line, err := plotter.NewLine(s.cumulative())
		if err != nil {
			return err
		}
		line.Color, line.Width = palette[i%len(palette)], vg.Points(2)
		p.Add(line)
		p.Legend.Add(fmt.Sprintf("%s (%d failed)", s.name, s.failed), line)
	}

	least, err := plotter.NewLine(plotter.XYs{{Y: float64(h.burst)}, {X: h.limit().Seconds(), Y: float64(h.callers)}})
	if err != nil {
		return err
	}
	least.Dashes = []vg.Length{vg.Points(3)}
	p.Add(least)
	p.Legend.Add("what the server admits", least)
	p.X.Max, p.Y.Max = p.X.Max*1.02, p.Y.Max*1.05
	return p.Save(9*vg.Inch, 4.5*vg.Inch, file)
}

func ticksEvery(step int) plot.TickerFunc {
	return func(_, end float64) []plot.Tick {
		var ticks []plot.Tick
		for at := 0; float64(at) <= end; at += step {
			ticks = append(ticks, plot.Tick{Value: float64(at), Label: strconv.Itoa(at)})
		}
		return ticks
	}
}

// cumulative samples the count of requests until the herd is over.
func (s series) cumulative() plotter.XYs {
	const step = 100 * time.Millisecond
	points, count := plotter.XYs{{}}, 0
	for at := step; at < s.elapsed+step; at += step {
		for count < len(s.requests) && s.requests[count] <= at {
			count++
		}
		points = append(points, plotter.XY{X: at.Seconds(), Y: float64(count)})
	}
	return points
}
