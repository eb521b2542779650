package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// archive is one of PyTorch's zip files, whose members lie in a folder of any name.
type archive struct {
	storages  map[string]*storage
	limit     Limit
	extension Extension
}

// An Extension reads more of a pickle than its tensors. Generated packages read only weights, and have none.
type Extension interface {
	// Allows reports whether a pickle may name a further class.
	Allows(global string) bool
	// Simplify turns what it understands of a pickle into dicts, lists and tensors.
	Simplify(root *Object, limit Limit) (*Object, error)
}

var errBigEndian = errors.New("it was saved on a big-endian machine")

// IsTorch reports whether a zip file with such a member is PyTorch's.
func IsTorch(member string) bool {
	_, name, _ := strings.Cut(member, "/")
	return name == "data.pkl" || name == "archive_format" || member == "serialized_exported_program.json"
}

// OpenTorch reads the index of a file from torch.save or torch.export.save. The extension may be nil.
func OpenTorch(content io.ReaderAt, size int64, limit Limit, extension Extension) (*File, error) {
	open := openZipped
	head := make([]byte, legacyHeadBytes)
	if n, _ := content.ReadAt(head, 0); IsLegacy(head[:n]) { // An error comes up again later.
		open = openLegacy
	}
	f, err := open(content, size, limit, extension)
	if err == nil && f.Program == nil && len(f.Tensors) == 0 {
		return nil, errors.New("it holds no tensors")
	}
	return f, err
}

func openZipped(content io.ReaderAt, size int64, limit Limit, extension Extension) (*File, error) {
	a, err := openArchive(content, size, limit)
	switch {
	case err != nil:
		return nil, err
	case a.storages["archive_format"] != nil:
		return a.readExport()
	case a.storages["constants.pkl"] != nil:
		return nil, errors.New("it is a TorchScript model; save the model with torch.export.save, or its state_dict()")
	case a.storages["data.pkl"] == nil:
		return nil, errors.New("it is not from torch.save, nor from torch.export.save in PyTorch 2.8 or later")
	}
	a.extension = extension
	return a.readSaved()
}

func openArchive(content io.ReaderAt, size int64, limit Limit) (*archive, error) {
	const mostRatio = 1040 // Deflate cannot do better than this.
	const hasDescriptor = 1 << 3
	r, err := zip.NewReader(content, size)
	if err != nil {
		return nil, fmt.Errorf("the zip archive is damaged or cut short: %w", err)
	}
	a := &archive{storages: map[string]*storage{}, limit: limit}
	for _, member := range r.File {
		if member.CompressedSize64 > uint64(size) || member.UncompressedSize64 > mostRatio*member.CompressedSize64 {
			return nil, fmt.Errorf("the zip archive is damaged: %.80q claims %d bytes",
				member.Name, member.UncompressedSize64)
		}
		// After set_crc32_options(False) the checksums are 0.
		// Package zip accepts a checksum of 0 for a member without a descriptor.
		if member.CRC32 == 0 {
			member.Flags &^= hasDescriptor
		}
		if folder, name, _ := strings.Cut(member.Name, "/"); folder != "__MACOSX" {
			a.storages[name] = &storage{size: int64(member.UncompressedSize64), open: member.Open, limit: limit}
		}
	}
	if order, err := a.read("byteorder"); err == nil && string(order) != "little" {
		return nil, errBigEndian
	}
	return a, nil
}

func (a *archive) read(name string) ([]byte, error) {
	if a.storages[name] == nil {
		return nil, fmt.Errorf("the archive lacks %.80q", name)
	}
	data, err := a.storages[name].bytes()
	if err != nil {
		return nil, fmt.Errorf("%.80s: %w", name, err)
	}
	return data, nil
}

func (a *archive) readSaved() (*File, error) {
	data, err := a.read("data.pkl")
	if err != nil {
		return nil, err
	}
	root, err := (&unpickler{data: data, allow: a.allow, call: call, persist: a.storageOf}).load()
	if err != nil {
		return nil, err
	}
	return a.index(root)
}

// index names the tensors in a pickle.
func (a *archive) index(root *Object) (f *File, err error) {
	if a.extension != nil {
		root, err = a.extension.Simplify(root, a.limit)
	}
	if err != nil {
		return nil, err
	}
	return nameTensors(root)
}

// inert lists the starts of the names that stand for plain data, such as a checkpoint's settings.
var inert = []string{
	"torch._utils._rebuild_", "torch._tensor._rebuild_", "torch.storage.UntypedStorage", "torch.nn.parameter.",
	"torch.torch_version.", "torch.serialization._get_layout", "collections.",
	"argparse.Namespace", "types.SimpleNamespace", "pathlib.", "datetime.", "_codecs.encode",
	"numpy.dtype", "numpy.ndarray", "numpy.core.multiarray.", "numpy._core.multiarray.",
	"numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer",
}

var builtinTypes = strings.Fields("set frozenset dict list tuple int float complex bytes bytearray slice range xrange")

func (a *archive) allow(global string) error {
	if a.extension != nil && a.extension.Allows(global) {
		return nil
	}
	module, name, _ := strings.Cut(global, ".")
	isType := slices.Contains(builtinTypes, name)
	isTorchType := module == "torch" && (strings.HasSuffix(name, "Storage") || slices.Contains(torchDTypes[:], name) ||
		strings.HasPrefix(name, "float8") || name == "Size" || name == "device" || name == "Tensor")
	if isTorchType || isType && (module == "builtins" || module == "__builtin__") ||
		slices.ContainsFunc(inert, func(start string) bool { return strings.HasPrefix(global, start) }) {
		return nil
	}
	return fmt.Errorf("its pickle asks for the Python object %.100q, and no code is run from a file; "+
		"save a state_dict(), or the model with torch.export.save", global)
}

// These are PyTorch's names for a type, and for its storage.
var (
	torchDTypes = [...]string{
		dtype.F32: "float32", dtype.F64: "float64", dtype.F16: "float16", dtype.BF16: "bfloat16",
		dtype.I8: "int8", dtype.I16: "int16", dtype.I32: "int32", dtype.I64: "int64", dtype.Bool: "bool",
		dtype.U8: "uint8", dtype.U16: "uint16", dtype.U32: "uint32", dtype.U64: "uint64",
		dtype.C64: "complex64", dtype.C128: "complex128",
	}
	torchStorages = [...]string{
		dtype.F32: "Float", dtype.F64: "Double", dtype.F16: "Half", dtype.BF16: "BFloat16",
		dtype.I8: "Char", dtype.I16: "Short", dtype.I32: "Int", dtype.I64: "Long", dtype.Bool: "Bool", dtype.U8: "Byte",
		dtype.C64: "ComplexFloat", dtype.C128: "ComplexDouble",
	}
)

func (t *Tensor) setType(names []string, name string) {
	number := slices.Index(names, strings.TrimSuffix(strings.TrimPrefix(name, "torch."), "Storage"))
	t.Type = dtype.Type(max(number, 0))
	t.problem = nil
	if number < 0 {
		t.problem = unreadable(name)
	}
	if t.storage == nil {
		t.problem = errors.New("the archive lacks its data")
	}
}

// storageOf takes the id ("storage", class, key, device, length).
func (a *archive) storageOf(id []*Object) *Object {
	if len(id) < 3 {
		return irrelevant
	}
	t := &Tensor{storage: a.storages["data/"+id[2].Text]}
	t.setType(torchStorages[:], id[1].Text)
	return &Object{Tensor: t}
}

// call stands in for the few functions that build a state dict, and records any other call.
func call(global string, arguments []*Object) *Object {
	function, isRebuilt := strings.CutPrefix(global, "torch._utils._rebuild_")
	if global == "torch._tensor._rebuild_from_type_v2" && len(arguments) > 2 && arguments[0].Text != global {
		instance := call(arguments[0].Text, arguments[2].Items)
		if instance.Kind != TensorObject {
			return irrelevant
		}
		state := arguments[len(arguments)-1]
		return &Object{Kind: TensorObject, Tensor: instance.Tensor, Text: arguments[1].Text, State: state}
	}
	switch {
	case strings.HasPrefix(global, "collections."):
		return &Object{Kind: DictObject}
	case strings.HasPrefix(function, "parameter") && len(arguments) > 0:
		return arguments[0]
	case strings.HasPrefix(function, "tensor") && len(arguments) > 3 && arguments[0].Tensor != nil:
		t := *arguments[0].Tensor
		t.offset = arguments[1].Number
		t.Dims = integers(arguments[2])
		t.strides = integers(arguments[3])
		if function == "tensor_v3" && len(arguments) > 6 {
			t.setType(torchDTypes[:], arguments[6].Text)
		}
		t.isNegated = arguments[len(arguments)-1].hasKey("neg")
		return &Object{Kind: TensorObject, Tensor: &t}
	case isRebuilt:
		problem := fmt.Errorf("it is a %.40s, and only dense tensors are read", function)
		return &Object{Kind: TensorObject, Tensor: Unreadable(problem)}
	}
	return &Object{Kind: CallObject, Text: global, Items: arguments}
}

// hasKey is for a tensor's metadata, which lists only the bits that are set.
func (o *Object) hasKey(key string) bool {
	const mostItems = 16
	items := o.Items[:min(len(o.Items), mostItems)]
	return o.Kind == DictObject && slices.ContainsFunc(items, func(item *Object) bool { return item.Text == key })
}

func integers(list *Object) []int {
	const mostAxes = 64
	numbers := []int{}
	for _, item := range list.Items[:min(len(list.Items), mostAxes)] {
		numbers = append(numbers, item.Number)
	}
	return numbers
}
