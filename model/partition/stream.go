package partition

import (
	"bytes"
	"slices"

	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// readStream folds each block of rows as it comes. All of them together may be nearly the whole graph's, however many
// partitions there are, so they are kept only for a step with a further pass that needs them.
func (w *work) readStream(pass int, tilers [cut.Own]*tiler) error {
	// handlers has a handler for each block that is still to come.
	handlers := map[label]func(message []byte) error{}
	for at := range cut.Own {
		w.expectRows(handlers, pass, at, tilers[at])
		w.expectPartials(handlers, at)
	}

	awaited := len(handlers)
	for data := range w.stream {
		opened, err := w.plan.open(data, w.number, w.partition)
		if err != nil {
			return err
		}
		switch handle, isExpected := handlers[opened.label]; {
		case !isExpected:
			return errMissing // It is that of the tile.
		case handle != nil:
			if err := handle(opened.data); err != nil {
				return err
			}
			handlers[opened.label] = nil
			awaited--
		}
	}
	if awaited > 0 {
		return errMissing
	}
	return nil
}

func (w *work) expectRows(handlers map[label]func([]byte) error, pass int, at cut.Placement, t *tiler) {
	if len(w.step.Far[at]) == 0 {
		return
	}
	needsRows := func(p *cut.Pass) bool { return p.Tiles[at].Has(cut.Far) }
	keeps := slices.ContainsFunc(w.step.Passes[pass+1:], needsRows)
	w.kept[at] = map[tileName][]byte{}

	for _, tile := range w.tiles[at] {
		handlers[label{farRows, tile.peer, tile.number, int(at)}] = func(rows []byte) error {
			if len(rows) != tile.far*rowBytes(w.step.Far[at]) {
				return errDamaged
			}
			if keeps {
				if err := memory.Check(len(rows), 1); err != nil {
					return err
				}
				w.kept[at][tile.tileName] = bytes.Clone(rows)
			}
			if !needsRows(w.step.Passes[pass]) {
				return nil
			}
			return t.run(tile, rows)
		}
	}
}

func partialsOf(partition, tile, pass int, at cut.Placement) label {
	return label{partials, partition, tile, pass*int(cut.Own) + int(at)}
}

func (w *work) expectPartials(handlers map[label]func([]byte) error, at cut.Placement) {
	var aligned []byte
	for number, pass := range w.previous().Passes {
		values := pass.Tiles[at].Sent()
		for i := 0; i < len(w.borders[at]) && values != nil; i++ {
			b := w.borders[at][i]
			handlers[partialsOf(b.peer, b.number, number, at)] = func(message []byte) error {
				if len(message) != len(b.nodes)*rowBytes(values) {
					return errDamaged
				}
				r := reader{data: message}
				for _, v := range values {
					aligned = append(aligned[:0], r.bytes(len(b.nodes)*v.Bytes)...)
					if err := w.addPartial(v, b.nodes, aligned); err != nil {
						return err
					}
				}
				return nil
			}
		}
	}
}
