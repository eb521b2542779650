package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// This file writes the tables of a group, as docs/performance.md has them.

func (col column) speedUp(c cell) float64 { return c[col.opponent(c)] / c[col.contestant] }

func (col column) opponent(c cell) string { return cmp.Or(col.against, c.fastestPeer()) }

// summary names the opponent, unless the column always has the same one.
func (col column) summary(c cell) string {
	text := fmt.Sprintf("%s ms, %.2f×", milliseconds(c[col.contestant]), col.speedUp(c))
	if col.against == "" {
		text += " " + col.opponent(c)
	}
	return text
}

// isComplete reports whether the cell has both sides of the column, which -without can prevent.
func (col column) isComplete(c cell) bool { return c[col.contestant] > 0 && c[col.opponent(c)] > 0 }

var usualColumn = column{title: "Result", contestant: us}

func (r *report) groupTable(g group) string {
	if g.columns == nil {
		g.columns = []column{usualColumn}
	}
	header := []string{"Case"}
	for _, col := range g.columns {
		header = append(header, col.title)
	}
	var rows [][]string
	var finished []benchCase
	remarks := ""
	for _, c := range g.cases {
		if len(r.cells[c.name]) == 0 || !r.isComplete(g, c) {
			remarks += fmt.Sprintf("- **%s has no result.**\n", c.name)
			continue
		}
		finished = append(finished, c)
		row := []string{c.name}
		for _, col := range g.columns {
			row = append(row, col.summary(r.cells[c.name][0]))
		}
		rows = append(rows, row)
		if remark := r.remarks[c.name]; remark != "" {
			remarks += fmt.Sprintf("- %s: %s.\n", c.name, remark)
		}
		if c.isDetailed {
			remarks += fmt.Sprintf("- %s: %s.\n", c.name, r.cells[c.name][0].peerTimes(c.peers))
		}
	}
	g.cases = finished
	if g.hasMean && len(finished) > 0 {
		rows = append(rows, r.meanRows(g, "")...)
		if g.alsoWithout != "" {
			rows = append(rows, r.meanRows(g, g.alsoWithout)...)
		}
	}
	parts := []string{g.title + ":\n", markdownTable(header, rows), remarks, r.grid(g)}
	return "\n" + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func (r *report) isComplete(g group, c benchCase) bool {
	return !slices.ContainsFunc(g.columns, func(col column) bool { return !col.isComplete(r.cells[c.name][0]) })
}

func (c cell) peerTimes(peers []peer) string {
	var times []string
	for _, p := range peers {
		times = append(times, fmt.Sprintf("%s %s ms", p.name, milliseconds(c[p.name])))
	}
	return strings.Join(times, "; ")
}

// without returns the cell without the contestants whose names have a prefix, unless that is empty.
func (c cell) without(prefix string) cell {
	rest := maps.Clone(c)
	maps.DeleteFunc(rest, func(name string, _ float64) bool { return prefix != "" && strings.HasPrefix(name, prefix) })
	return rest
}

// meanRows returns each column's geometric mean and its weakest cell, without the peers whose names have a prefix.
func (r *report) meanRows(g group, without string) [][]string {
	means := []string{"geometric mean"}
	weakest := []string{"weakest"}
	if without != "" {
		means[0] += " without " + without
		weakest[0] += " without " + without
	}
	for _, col := range g.columns {
		var speedUps []float64
		for _, c := range g.cases {
			speedUps = append(speedUps, col.speedUp(r.cells[c.name][0].without(without)))
		}
		least := slices.Min(speedUps)
		means = append(means, fmt.Sprintf("**%.2f×**", stat.GeometricMean(speedUps, nil)))
		weakest = append(weakest, fmt.Sprintf("%.2f× (%s)", least, g.cases[slices.Index(speedUps, least)].name))
	}
	return [][]string{means, weakest}
}

// grid is a shorter table of the cases that have a row and a column. A cell has only the speed-ups.
func (r *report) grid(g group) string {
	var rowNames, columnNames []string
	speedUps := map[[2]string][]string{}
	for _, c := range g.cases {
		if c.row == "" {
			continue
		}
		if !slices.Contains(rowNames, c.row) {
			rowNames = append(rowNames, c.row)
		}
		if !slices.Contains(columnNames, c.column) {
			columnNames = append(columnNames, c.column)
		}
		place := [2]string{c.row, c.column}
		for _, col := range g.columns {
			speedUps[place] = append(speedUps[place], fmt.Sprintf("%.1f", col.speedUp(r.cells[c.name][0])))
		}
	}
	var rows [][]string
	for _, rowName := range rowNames {
		row := []string{rowName}
		for _, columnName := range columnNames {
			row = append(row, strings.Join(speedUps[[2]string{rowName, columnName}], " / "))
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return ""
	}
	return markdownTable(append([]string{"Model, width"}, columnNames...), rows)
}
