package train

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// members writes an archive of the arrays, in one dtype.
func members(t ndarray.DType, arrays map[string][]float64) string {
	tensors := map[string]*ndarray.Array{}
	for name, values := range arrays {
		tensors[name] = expect.Must(expect.Must(ndarray.From(values)).Convert(t))
	}
	var file strings.Builder
	return expect.Must(&file, formats.WriteSafetensors(&file, tensors, nil)).String()
}

func TestSplits(t *testing.T) {
	t.Chdir(t.TempDir())
	const parts = "[0 3 4] [1] [2]"
	masks := map[string][]float64{"train_mask": {1, 0, 0, 1, 1}, "val_mask": {0, 1, 0, 0, 0}, "test_mask": {0, 0, 1, 0, 0}}
	with := func(train ...float64) string {
		return members(ndarray.I64, map[string][]float64{"train": train, "valid": {1}, "idx_test": {2}})
	}
	for _, c := range []struct{ split, want string }{
		{members(ndarray.Bool, masks), parts},
		{members(ndarray.I64, masks), parts},
		{members(ndarray.F32, masks), parts},
		{with(0, 3, 4), parts},
		{"test,Validation,train\n0,0,1\n0,1,0\n1,0,0\nFalse,False,True\n0,0,1\n", parts},
		{with(0, 1), "[0 1] [1] [2] [train and valid share nodes]"},
		{with(1, 0, 0, 1), "a mask of shape (4), want one entry for each of the 5 nodes"},
		{with(3, 3), "train has node 3 twice"},
		{with(5), "train[0] is 5"},
		{members(ndarray.I64, map[string][]float64{"train": {0}, "test": {2}}), "it has 0 members for val"},
	} {
		for name, content := range map[string]string{
			"edges.txt": "0 1\n4 3\n", "features.txt": "5\n4\n3\n2\n1\n", "labels.txt": "1\n0\n1\n0\n1\n", "split.any": c.split,
		} {
			expect.NoError(t, os.WriteFile(name, []byte(content), 0o644))
		}
		var notes []string
		d, err := (&Loader{Note: func(_ string, more ...string) { notes = append(notes, more...) }}).Load(".")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(d.Train, d.Validation, d.Test, notes)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
