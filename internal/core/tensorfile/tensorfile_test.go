package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// These tests write the formats by hand. Package formats reads files that PyTorch wrote.

func floats(values ...float32) (data string) {
	for _, x := range values {
		data += string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(x)))
	}
	return data
}

func length(n int) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(n))) }

func safetensors(header, data string) string { return length(len(header)) + header + data }

// zipped takes names and contents in turn.
func zipped(members ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(members); i += 2 {
		member, err := w.CreateHeader(&zip.FileHeader{Name: "model/" + members[i], Method: zip.Store})
		if err == nil {
			_, err = member.Write([]byte(members[i+1]))
		}
		if err != nil {
			panic(err)
		}
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
	return out.String()
}

// The next functions return parts of pickles.

func text(s string) string              { return "\x8c" + string([]byte{byte(len(s))}) + s }
func tuple(items ...string) string      { return "(" + strings.Join(items, "") + "t" }
func dict(items ...string) string       { return "}(" + strings.Join(items, "") + "u" }
func global(module, name string) string { return "c" + module + "\n" + name + "\n" }
func pickle(object string) string       { return "\x80\x02" + object + "." }
func integer(n int) string              { return "\x8a\x08" + length(n) }

func integerTuple(list []int) string {
	var items []string
	for _, n := range list {
		items = append(items, integer(n))
	}
	return tuple(items...)
}

// view is a tensor over the storage 0, which holds the floats from 1 to 6.
func view(offset int, dims, strides []int) string {
	id := tuple(text("storage"), global("torch", "FloatStorage"), text("0"), text("cpu"), integer(6), "N")
	arguments := tuple(id+"Q", integer(offset), integerTuple(dims), integerTuple(strides))
	return global("torch._utils", "_rebuild_tensor_v2") + arguments + "R"
}

var (
	storageData = floats(1, 2, 3, 4, 5, 6)
	whole       = view(0, []int{2, 3}, []int{3, 1})
)

func saved(object string) string { return zipped("data.pkl", pickle(object), "data/0", storageData) }

func legacy(object string) string {
	head := "\x80\x02" + legacyMagic + pickle(integer(1001)) + pickle(dict())
	return head + pickle(object) + pickle(tuple(text("0"))) + length(6) + storageData
}

func exported(meta string) string {
	return zipped("archive_format", "pt2", "models/model.json", "{}",
		"data/weights/model_weights_config.json", `{"config": {"w": {"path_name": "w0", "tensor_meta": `+meta+`}}}`,
		"data/weights/w0", storageData, "data/constants/model_constants_config.json", "{}")
}

// valuesOfW returns the elements of the tensor called w.
func valuesOfW(content string) ([]float64, error) {
	f, err := Open([]byte(content))
	if err != nil {
		return nil, err
	}
	if f.Tensors["w"] == nil {
		return nil, fmt.Errorf("it has only %q", f.Names())
	}
	return Values[float64](f.Tensors["w"])
}

func oneTensor(t, shape, data string) string {
	header := fmt.Sprintf(`{"w": {"dtype": %q, "shape": %s, "data_offsets": [0, %d]}}`, t, shape, len(data))
	return safetensors(header, data)
}

func withW(tensor string) string { return saved(dict(text("w"), tensor)) }

var goodFiles = map[string]struct {
	content string
	want    []float64
}{
	"f32":             {oneTensor("F32", "[2]", floats(1.5, -2)), []float64{1.5, -2}},
	"f16":             {oneTensor("F16", "[2]", "\x00\x3c\x00\xc1"), []float64{1, -2.5}},
	"bf16":            {oneTensor("BF16", "[]", "\x20\xc0"), []float64{-2.5}},
	"signed bytes":    {oneTensor("I8", "[2]", "\xff\x7f"), []float64{-1, 127}},
	"unsigned shorts": {oneTensor("U16", "[1]", "\xff\xff"), []float64{65535}},
	"truth values":    {oneTensor("BOOL", "[3]", "\x00\x01\x07"), []float64{0, 1, 1}},
	"no elements":     {oneTensor("F64", "[4, 0]", ""), nil},
	"contiguous":      {withW(whole), []float64{1, 2, 3, 4, 5, 6}},
	"transposed":      {withW(view(0, []int{3, 2}, []int{1, 3})), []float64{1, 4, 2, 5, 3, 6}},
	"a column":        {withW(view(2, []int{2}, []int{3})), []float64{3, 6}},
	"expanded":        {withW(view(1, []int{3, 2}, []int{0, 1})), []float64{2, 3, 2, 3, 2, 3}},
	"legacy":          {legacy(dict(text("w"), view(4, []int{2}, []int{1}))), []float64{5, 6}},
	"exported": {
		exported(`{"dtype": 7, "sizes": [{"as_int": 2}], "strides": [{"as_int": 2}], "storage_offset": {"as_int": 1}}`),
		[]float64{2, 4},
	},
	// The product of the other lengths is beyond a float64.
	"no elements along many long axes": {
		withW(view(0, append(slices.Repeat([]int{math.MaxInt}, 40), 0), make([]int, 41))), nil,
	},
}

func TestEachFormatGivesItsElements(t *testing.T) {
	for name, c := range goodFiles {
		if got, err := valuesOfW(c.content); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v with the error %v, want %v", name, got, err, c.want)
		}
	}
}

func TestBadFilesSayWhatIsWrong(t *testing.T) {
	overlapping := `{"w": {"data_offsets": [0, 8]}, "v": {"data_offsets": [4, 8]}}`
	containsItself := "]q\x00h\x00a"
	for _, c := range []struct{ content, want string }{
		{"", "safetensors header is damaged"},
		{length(1 << 40), "it claims"},
		{safetensors(overlapping, floats(1, 2)), "want it to start at 8"},
		{oneTensor("F32", "[1]", floats(1)) + "more", "the tensors have 4 bytes"},
		{oneTensor("F32", "[3]", floats(1, 2)), "do not hold"},
		{oneTensor("F32", "[-1, -2]", floats(1, 2)), "it has the shape"},
		{oneTensor("F8_E5M2", "[1]", "\x00"), "convert it to"},
		{withW(view(1, []int{2, 3}, []int{3, 1})), "do not hold"},
		{withW(view(-1, []int{1}, []int{1})), "do not hold"},
		{withW(view(0, []int{2}, []int{1, 1})), "the strides"},
		{withW(view(0, []int{1 << 30}, []int{0})), "expands beyond the limit"},
		{withW(global("os", "system") + tuple(text("true")) + "R"), `"os.system", and no code is run`},
		{withW(global("torch._utils", "_rebuild_sparse_tensor") + tuple() + "R"), "only dense tensors"},
		{strings.Replace(withW(whole), floats(6), floats(7), 1), "damaged or cut short"},
		{saved(dict(text("w"), whole, text("w"), whole)), "two tensors called"},
		{saved(containsItself), ErrTooDeep.Error()},
		{saved("h\x05"), errPickle.Error()},
		{saved(dict()), "no tensors"},
		{zipped("data.pkl", pickle(dict(text("w"), whole))), "lacks its data"},
		{zipped("data.pkl", pickle(whole), "byteorder", "big"), "big-endian"},
		{zipped("data.pkl", "", "constants.pkl", ""), "TorchScript"},
		{zipped("other", ""), "not from torch.save"},
		{strings.TrimSuffix(legacy(whole), floats(6)), errLegacyStorages.Error()},
		{exported(`{"dtype": 10}`), "not a dense tensor of real numbers"},
	} {
		if _, err := valuesOfW(c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want %q", err, c.want)
		}
	}
}

func TestStateDictsAreFoundInACheckpoint(t *testing.T) {
	weights := dict(text("w"), whole, text("b"), view(0, []int{1}, []int{1}))
	optimiser := dict(text("state"), dict(integer(0), dict(text("step"), whole)))
	for _, c := range []struct{ checkpoint, key, want string }{
		{weights, "", "[b w]"},
		{dict(text("model"), weights, text("optimiser"), optimiser, text("epoch"), integer(3)), "", "[b w]"},
		{dict(text("model"), weights, text("ema"), dict(text("w"), whole)), "ema", "[w]"},
		{dict(text("model"), weights, text("ema"), weights), "", "it has the state dicts model, ema; choose one"},
		{dict(text("model"), weights), "net", `it has no state dict "net"`},
	} {
		f, err := Open([]byte(saved(c.checkpoint)))
		if err != nil {
			t.Fatal(err)
		}
		part, err := f.StateDict(c.key)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(part.Names())
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestTiedTensorsAreTheSameView(t *testing.T) {
	f, err := Open([]byte(saved(tuple(whole, whole, view(0, []int{2, 3}, []int{1, 2})))))
	if err != nil {
		t.Fatal(err)
	}
	if !f.Tensors["0"].Is(f.Tensors["1"]) || f.Tensors["0"].Is(f.Tensors["2"]) {
		t.Error("only the first two tensors are tied")
	}
}

func TestEmbeddedElementsComeBack(t *testing.T) {
	f, err := Open([]byte(oneTensor("I16", "[2]", "\xfe\xff\x03\x00")))
	if err != nil {
		t.Fatal(err)
	}
	elements, err := f.Tensors["w"].Elements(dtype.F32)
	embedded := string(AppendElements(nil, elements, dtype.F32))
	if err != nil || embedded != floats(-2, 3) {
		t.Fatalf("the embedded bytes are %q, with the error %v", embedded, err)
	}
	back, rest, isWhole := CutElements(embedded+"rest", dtype.F32, 2)
	if !isWhole || rest != "rest" || !bytes.Equal(back, elements) {
		t.Errorf("cutting gives %q and %q", back, rest)
	}
	if _, _, isWhole := CutElements(embedded, dtype.F32, 3); isWhole {
		t.Error("two elements are taken for three")
	}
}

// readAll returns an error if a tensor has another number of elements than its shape says.
func readAll(content string) error {
	f, err := Open([]byte(content))
	if err != nil {
		return nil
	}
	for _, tensor := range f.Tensors {
		count := 1
		for _, n := range tensor.Dims {
			count *= n
		}
		if count > 1<<16 {
			continue
		}
		if values, err := Values[float32](tensor); err == nil && len(values) != count {
			return errors.New("a tensor's elements do not fill its shape")
		}
	}
	return nil
}

func TestDamageNeverPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(content string) string {
		data := []byte(content)
		for range 1 + random.IntN(3) {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		return string(data[:len(data)-random.IntN(2)*random.IntN(len(data))])
	}
	object := dict(text("w"), whole, text("inner"), dict(text("v"), view(2, []int{2}, []int{3})))
	for range 3000 {
		// A pickle is damaged before it is zipped, since the checksum would catch the damage otherwise.
		contents := []string{saved(damage(object)), damage(legacy(object)), damage(goodFiles["f16"].content)}
		for _, content := range contents {
			if err := readAll(content); err != nil {
				t.Fatalf("%q: %v", content, err)
			}
		}
	}
}
