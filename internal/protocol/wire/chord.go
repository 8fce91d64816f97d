package wire

import (
	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/codec"
)

// Package chord is public, so the field lists of its messages are here.

func stabilizeFields(m *chord.Stabilize, c *codec.Coder) { c.List(1, &m.Links, linkFields) }

func linkFields(link *chord.Link, c *codec.Coder) {
	c.Point(1, &link.From)
	c.Point(2, &link.To)
}

func neighborsFields(m *chord.Neighbors, c *codec.Coder) {
	c.List(1, &m.Reports, func(report *chord.Report, c *codec.Coder) {
		linkFields(&report.Link, c)
		c.Bool(3, &report.Gone)
		c.Group(4, func() { codec.Position(&report.Predecessor, c) })
		c.List(5, &report.Successors, codec.Position)
	})
}

func findSuccessorRequestFields(m *chord.FindSuccessorRequest, c *codec.Coder) {
	c.Uint(1, &m.Lookup)
	c.Point(2, &m.Point)
}

func findSuccessorResponseFields(m *chord.FindSuccessorResponse, c *codec.Coder) {
	c.Uint(1, &m.Lookup)
	c.List(2, &m.Following, codec.Position)
	c.Group(3, func() { codec.Position(&m.Predecessor, c) })
	c.Point(4, &m.Preceding)
	c.List(5, &m.NextHops, codec.Position)
	c.Bool(6, &m.Complete)
}
