package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type cell struct {
	row    string
	system system
}

type samples map[cell][]time.Duration

func (s samples) add(row string, sys system, took time.Duration) {
	s[cell{row, sys}] = append(s[cell{row, sys}], took)
}

// median is in milliseconds, and 0 where nothing was measured.
func (s samples) median(row string, sys system) float64 {
	sorted := slices.Sorted(slices.Values(s[cell{row, sys}]))
	if len(sorted) == 0 {
		return 0
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() * 1000 / 2
}

func (s samples) table(chosen []string, columns []system) string {
	var out strings.Builder
	out.WriteString("| |")
	for _, sys := range columns {
		fmt.Fprintf(&out, " %s |", sys)
	}
	fmt.Fprintf(&out, " target | result |\n%s|\n", strings.Repeat("|---", len(columns)+3))
	for _, r := range rows {
		if !slices.Contains(chosen, r.name) {
			continue
		}
		fmt.Fprintf(&out, "| %s |", r.title)
		for _, sys := range columns {
			fmt.Fprintf(&out, " %s |", s.figure(r.name, sys))
		}
		if r.limit == 0 { // it is only there for the next row to be compared with
			out.WriteString(" | |\n")
			continue
		}
		fmt.Fprintf(&out, " %g × %s | %s |\n", r.limit, r.rival, s.verdict(r))
	}
	return out.String()
}

func (s samples) figure(row string, sys system) string {
	own, base := s.median(row, sys), s.median(row, plain)
	switch {
	case own == 0:
		return ""
	case sys == plain || base == 0:
		return fmt.Sprintf("%.0f ms", own)
	}
	return fmt.Sprintf("%.0f ms (%.1f)", own, own/base)
}

func (s samples) verdict(r row) string {
	own, rival := s.median(r.name, stagefs), s.median(cmp.Or(r.rivalRow, r.name), r.rival)
	switch {
	case own == 0 || rival == 0:
		return "not measured"
	case own/rival <= r.limit:
		return fmt.Sprintf("%.3g, holds", own/rival)
	}
	return fmt.Sprintf("%.3g, **missed**", own/rival)
}
