package kit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// Weight describes one of a generated model's. It has a name for each place that a state dict has it in.
type Weight struct {
	Names []string
	Type  dtype.Type
	Dims  []int
}

// EmbeddedWeights takes the weights as the generator wrote them: a header, a zero byte, and then their elements.
func EmbeddedWeights(all []Weight, embedded string) ([][]byte, error) {
	elements := make([][]byte, len(all))
	_, rest, isWhole := strings.Cut(embedded, "\x00")
	for i := 0; i < len(all) && isWhole; i++ {
		count := 1
		for _, n := range all[i].Dims {
			count *= n
		}
		elements[i], rest, isWhole = tensorfile.CutElements(rest, all[i].Type, count)
	}
	if !isWhole || rest != "" {
		return nil, errors.New("the embedded weights are damaged; generate the package again")
	}
	return elements, nil
}

// ReplaceWeights takes the elements of a file, which must have exactly the names and shapes of the state dict.
func ReplaceWeights(all []Weight, elements [][]byte, data []byte) error {
	file, err := tensorfile.Open(data)
	if err == nil {
		file, err = file.StateDict("")
	}
	if err != nil {
		return err
	}
	var faults []error
	for i, w := range all {
		if w.Names == nil {
			continue
		}
		var t *tensorfile.Tensor
		for _, name := range w.Names {
			if file.Tensors[name] != nil {
				t = file.Tensors[name]
			}
			delete(file.Tensors, name)
		}
		elements[i], err = w.elementsOf(t)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", w.Names[0], err))
		}
	}
	for _, name := range file.Names() {
		faults = append(faults, fmt.Errorf("%.200q: the model has no such weight", name))
	}
	if faults != nil {
		const mostListed = 12
		listed := errors.Join(faults[:min(len(faults), mostListed)]...)
		return fmt.Errorf("the weights do not fit the model:\n%w", listed)
	}
	return nil
}

func (w Weight) elementsOf(t *tensorfile.Tensor) ([]byte, error) {
	switch {
	case t == nil:
		return nil, errors.New("it is missing")
	case !slices.Equal(t.Dims, w.Dims) || t.Type.IsFloat() != w.Type.IsFloat():
		const format = "it is %v%v, want the shape %v and the same kind of number as before"
		return nil, fmt.Errorf(format, t.Type, t.Dims, w.Dims)
	}
	return t.Elements(w.Type)
}
