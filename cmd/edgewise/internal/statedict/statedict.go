// Package statedict writes weights for torch.load.
package statedict

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// Write writes a store's contiguous tensors as torch.save does: a zip of their elements, and a pickle of a dict.
func Write(w io.Writer, store *nn.Store) error {
	if err := store.CheckFinite(); err != nil {
		return fmt.Errorf("%w, so nothing is saved", err)
	}
	archive := zip.NewWriter(w)
	add := func(name string, content []byte) error {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: "archive/" + name, Method: zip.Store})
		if err == nil {
			_, err = member.Write(content)
		}
		return err
	}

	p := pickle(protocol2 + emptyDict + mark)
	for i, name := range store.Names() {
		key, tensor := strconv.Itoa(i), store.Tensor(name)
		p = p.text(name).tensor(key, tensor)
		if err := add("data/"+key, (*strided.Array)(tensor).Bytes()); err != nil {
			return err
		}
	}
	if err := add("data.pkl", p.op(setItems+stop)); err != nil {
		return err
	}
	if err := add("version", []byte("3\n")); err != nil {
		return err
	}
	return archive.Close()
}

// pickle is a program for Python's unpickler, and these are its opcodes.
type pickle []byte

const (
	protocol2, stop            = "\x80\x02", "."
	mark, tuple, emptyTuple    = "(", "t", ")"
	emptyDict, setItems        = "}", "u"
	unicode, long8, falseValue = "X", "\x8a\x08", "\x89"
	global, reduce, persistent = "c", "R", "Q"
)

func (p pickle) op(codes string) pickle { return append(p, codes...) }

func (p pickle) global(module, name string) pickle { return p.op(global + module + "\n" + name + "\n") }

func (p pickle) text(s string) pickle {
	return append(binary.LittleEndian.AppendUint32(p.op(unicode), uint32(len(s))), s...)
}

func (p pickle) integer(n int) pickle {
	return binary.LittleEndian.AppendUint64(p.op(long8), uint64(n))
}

func (p pickle) integers(all []int) pickle {
	p = p.op(mark)
	for _, n := range all {
		p = p.integer(n)
	}
	return p.op(tuple)
}

var storages = map[ndarray.DType]string{
	ndarray.F32: "FloatStorage", ndarray.F64: "DoubleStorage", ndarray.I64: "LongStorage",
}

// tensor is _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks).
func (p pickle) tensor(key string, a *ndarray.Array) pickle {
	p = p.global("torch._utils", "_rebuild_tensor_v2").op(mark)
	p = p.op(mark).text("storage").global("torch", storages[a.DType()]).text(key).text("cpu").integer(a.Size())
	p = p.op(tuple + persistent).integer(0).integers(a.Shape()).integers((*strided.Array)(a).Strides())
	p = p.op(falseValue).global("collections", "OrderedDict").op(emptyTuple + reduce)
	return p.op(tuple + reduce)
}
