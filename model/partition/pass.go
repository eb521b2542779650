package partition

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

func (w *work) runPass(number int) error {
	pass := w.step.Passes[number]
	for _, v := range pass.Finished {
		fold, err := w.fold(v)
		if err != nil {
			return err
		}
		w.store[v], err = fold.result()
		if err != nil {
			return err
		}
		delete(w.folds, v)
	}
	if err := w.runLocal(pass.Local); err != nil {
		return err
	}

	var tilers [cut.Own]*tiler
	for at, program := range pass.Tiles {
		if program == nil {
			continue
		}
		t, err := w.newTiler(number, cut.Placement(at))
		if err != nil {
			return err
		}
		tilers[at] = t
		if !program.Has(cut.Far) || number > w.streamingPass() {
			if err := t.runAll(); err != nil {
				return err
			}
		}
	}
	if number == w.streamingPass() {
		return w.readStream(number, tilers)
	}
	return nil
}

// streamingPass returns the pass that reads the blocks of rows.
func (w *work) streamingPass() int {
	if w.number > 0 && (w.previous().Sends(cut.Pulled) || w.previous().Sends(cut.Pushed)) {
		return 0
	}
	return slices.IndexFunc(w.step.Passes, func(p *cut.Pass) bool {
		return p.Tiles[cut.Pulled].Has(cut.Far) || p.Tiles[cut.Pushed].Has(cut.Far)
	})
}

func (w *work) previous() *cut.Step { return w.plan.cut.Steps[w.number-1] }

func (w *work) runLocal(program *cut.Program) error {
	if program == nil {
		return nil
	}
	runner, err := engine.NewRunner(program.Program)
	if err == nil && program.Has(cut.EdgeList) {
		err = w.decode(w.tiles[cut.Own][0], cut.Own)
	}
	if err != nil {
		return err
	}

	outputs, err := w.execute(program, runner, func(in cut.Input) ([]byte, int) { return w.store[in.Value], w.nodes })
	w.edges = edgeList{}
	for i := 0; i < len(outputs) && err == nil; i++ {
		if out := program.Gives[i]; out.IsPartial {
			err = w.addPartial(out.Value, nil, outputs[i])
		} else {
			w.store[out.Value] = outputs[i]
		}
	}
	return err
}

func (w *work) addPartial(v *cut.Value, rows []int32, partial []byte) error {
	fold, err := w.fold(v)
	if err == nil {
		fold.add(rows, partial)
	}
	return err
}

// execute runs a program on the decoded edges. The function gives its inputs on nodes, and their numbers of rows.
// The outputs lie in the runner's memory.
func (w *work) execute(p *cut.Program, runner *flow.Runner, onNodes func(cut.Input) ([]byte, int)) ([][]byte, error) {
	set := func(in cut.Input, data []byte, dims ...int) { runner.SetElements(in.Number, data, dims) }
	edges := len(w.edges.ends) / 2
	for _, in := range p.Takes {
		switch in.Role {
		case cut.Weight:
			set(in, w.plan.weights[in.Weight].data, w.plan.weights[in.Weight].dims...)
		case cut.EdgeList:
			flow.SetIntegers(runner, in.Number, w.edges.ends, []int{2, edges})
		case cut.OnEdges:
			set(in, w.edges.inputs[in.Value], edges, in.Value.Width)
		case cut.Shared:
			set(in, w.store[in.Value], 1, in.Value.Width)
		default:
			data, rows := onNodes(in)
			set(in, data, rows, p.Inputs[in.Number].Dims[1])
		}
	}
	if err := runner.Run(w.ctx, 0); err != nil {
		return nil, err
	}

	outputs := make([][]byte, len(p.Gives))
	for i, out := range p.Gives {
		base, dims := runner.Output(i)
		bytes := out.Value.Bytes / max(out.Value.Width, 1)
		for _, length := range dims {
			bytes *= length
		}
		outputs[i] = unsafe.Slice((*byte)(base), bytes)
	}
	return outputs, nil
}

// tiler takes the tiles of one placement through a pass.
type tiler struct {
	*work
	pass    int
	at      cut.Placement
	program *cut.Program
	runner  *flow.Runner
	// buffers holds the rows of each input, by its number.
	buffers [][]byte
	message []byte
}

func (w *work) newTiler(pass int, at cut.Placement) (*tiler, error) {
	program := w.step.Passes[pass].Tiles[at]
	runner, err := engine.NewRunner(program.Program)
	buffers := make([][]byte, len(program.Inputs))
	return &tiler{work: w, pass: pass, at: at, program: program, runner: runner, buffers: buffers}, err
}

// runAll is for a pass that needs no far rows, or finds them kept.
func (t *tiler) runAll() error {
	for _, tile := range t.tiles[t.at] {
		if err := t.run(tile, t.kept[t.at][tile.tileName]); err != nil {
			return err
		}
	}
	return nil
}

func (t *tiler) run(tile tile, farRows []byte) error {
	if err := t.decode(tile, t.at); err != nil {
		return err
	}
	outputs, err := t.execute(t.program, t.runner, func(in cut.Input) ([]byte, int) {
		rows := len(t.edges.near)
		buffer := &t.buffers[in.Number]
		if in.Role == cut.Far {
			rows = tile.far
		}
		switch far := t.step.Far[t.at]; {
		case in.Value == nil:
		case in.Role == cut.Far:
			start := rows * rowBytes(far[:slices.Index(far, in.Value)])
			*buffer = append((*buffer)[:0], farRows[start:][:rows*in.Value.Bytes]...)
		default:
			*buffer = appendRows((*buffer)[:0], t.store[in.Value], in.Value.Bytes, t.edges.near)
		}
		return *buffer, rows
	})

	t.message = t.message[:0]
	for i := 0; i < len(outputs) && err == nil; i++ {
		switch out := t.program.Gives[i]; out.Role {
		case cut.Far:
			t.message = append(t.message, outputs[i]...)
		case cut.Near:
			err = t.addPartial(out.Value, t.edges.near, outputs[i])
		default:
			err = t.addPartial(out.Value, nil, outputs[i])
		}
	}
	if err == nil && t.program.Sent() != nil {
		t.send(t.number+1, tile.peer, partialsOf(t.partition, tile.number, t.pass, t.at), t.message)
	}
	return err
}
