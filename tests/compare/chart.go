package main

import (
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// chart draws a dot for each cell, on a logarithmic axis of speed-ups.
func (r *report) chart(cases []benchCase, path string) error {
	cases = slices.Clone(cases)
	slices.Reverse(cases)
	p := plot.New()
	p.Title.Text, p.X.Label.Text = "Edgewise against the fastest peer in each cell", "speed-up"
	p.X.Scale, p.Legend.Top = plot.LogScale{}, true
	var ticks plot.ConstantTicks
	for _, x := range []float64{0.5, 1, 1.5, 2, 3, 5, 10, 20, 50} {
		ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprint(x, "×")})
	}
	p.X.Tick.Marker = ticks

	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 225}, color.Gray{Y: 225}
	parity, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(cases)) - 0.5}})
	if err != nil {
		return err
	}
	p.Add(grid, parity)

	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}}
	for i, spec := range r.graphs {
		var points plotter.XYs
		for row, c := range cases {
			points = append(points, plotter.XY{X: r.speedUps("", c)[i], Y: float64(row)})
		}
		dots, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		dots.GlyphStyle = draw.GlyphStyle{Color: plotutil.DarkColors[i%len(shapes)], Radius: 3.5, Shape: shapes[i%len(shapes)]}
		p.Add(dots)
		p.Legend.Add(spec.Name, dots)
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	p.NominalY(names...)
	p.X.Min, p.X.Max = min(p.X.Min, 0.8), p.X.Max*1.2
	return p.Save(9*vg.Inch, vg.Length(len(cases)+4)*vg.Inch/4, path)
}
