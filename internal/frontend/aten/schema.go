package aten

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// These types are the part of torch.export's schema that says what a model computes.

type program struct {
	Module struct {
		Graph     graph `json:"graph"`
		Signature struct {
			Inputs  []map[string]inputSpec `json:"input_specs"`
			Outputs []map[string]inputSpec `json:"output_specs"`
		} `json:"signature"`
		Calls []struct {
			Signature struct {
				ArgumentNames []string `json:"forward_arg_names"`
				Arguments     string   `json:"in_spec"`
				Results       string   `json:"out_spec"`
			} `json:"signature"`
		} `json:"module_call_graph"`
		NamedTuples map[string]struct {
			Fields []string `json:"field_names"`
		} `json:"treespec_namedtuple_fields"`
	} `json:"graph_module"`
	Ranges map[string]struct {
		Least float64  `json:"min_val"`
		Most  *float64 `json:"max_val"`
	} `json:"range_constraints"`
	Version struct {
		Major int `json:"major"`
	} `json:"schema_version"`
}

type inputSpec struct {
	Parameter string `json:"parameter_name"`
	Buffer    string `json:"buffer_name"`
	Constant  string `json:"tensor_constant_name"`
}

type graph struct {
	Inputs  []argument                 `json:"inputs"`
	Outputs []argument                 `json:"outputs"`
	Nodes   []operation                `json:"nodes"`
	Tensors map[string]tensorfile.Meta `json:"tensor_values"`
}

type operation struct {
	Target string `json:"target"`
	Inputs []struct {
		Name string   `json:"name"`
		Arg  argument `json:"arg"`
	} `json:"inputs"`
	Outputs  []argument `json:"outputs"`
	Metadata struct {
		Modules string `json:"nn_module_stack"`
	} `json:"metadata"`
}

// argument is a union, of which one field is set.
// Name is for an element of a list of tensors, and Ref for an element of a list of symbols.
type argument struct {
	Name    string    `json:"name"`
	Ref     string    `json:"as_name"`
	None    bool      `json:"as_none"`
	Int     *int      `json:"as_int"`
	Float   *number   `json:"as_float"`
	Bool    *bool     `json:"as_bool"`
	String  *string   `json:"as_string"`
	Type    *int      `json:"as_scalar_type"`
	Ints    []int     `json:"as_ints"`
	Tensor  *argument `json:"as_tensor"`
	Maybe   *argument `json:"as_optional_tensor"`
	SymInt  *argument `json:"as_sym_int"`
	SymBool *argument `json:"as_sym_bool"`
	SymReal *argument `json:"as_sym_float"`

	Tensors []argument `json:"as_tensors"`
	Maybes  []argument `json:"as_optional_tensors"`
	SymInts []argument `json:"as_sym_ints"`
	Graph   *struct {
		Graph graph `json:"graph"`
	} `json:"as_graph"`
}

// inner returns the constant or the name inside any wrappers.
func (a argument) inner() argument {
	for _, wrapped := range []*argument{a.Tensor, a.Maybe, a.SymInt, a.SymBool, a.SymReal} {
		if wrapped != nil {
			return wrapped.inner()
		}
	}
	a.Name += a.Ref
	return a
}

// elements returns the elements of a list, or else the argument alone.
func (a argument) elements() (all []argument) {
	if a.Ints == nil && a.Tensors == nil && a.Maybes == nil && a.SymInts == nil {
		return []argument{a}
	}
	for _, n := range a.Ints {
		all = append(all, argument{Int: &n})
	}
	return append(append(append(all, a.Tensors...), a.Maybes...), a.SymInts...)
}

// number may be a string, since JSON has no infinity.
type number float64

// UnmarshalJSON implements json.Unmarshaler.
func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*n = number(value)
	return err
}

// PyTorch 2.8 writes these without quotes.
var bareNumbers = regexp.MustCompile(`("as_float": ?)(-?Infinity|NaN)`)

func parse(text []byte) (*program, error) {
	const knownVersion = 8
	p := new(program)
	if err := json.Unmarshal(bareNumbers.ReplaceAll(text, []byte(`$1"$2"`)), p); err != nil {
		return nil, fmt.Errorf("its graph is damaged: %w", err)
	}
	switch m := &p.Module; {
	case p.Version.Major != knownVersion:
		const format = "its graph has version %d of PyTorch's schema, want %d; export it with PyTorch 2.8 or later"
		return nil, fmt.Errorf(format, p.Version.Major, knownVersion)
	case len(m.Signature.Inputs) != len(m.Graph.Inputs),
		len(m.Signature.Outputs) != len(m.Graph.Outputs),
		len(m.Calls) == 0:
		return nil, errors.New("its graph is damaged: the signature does not fit it")
	}
	return p, nil
}

// module returns the path and the class of the innermost module that called the operation.
func (o *operation) module() string {
	stack := strings.Split(o.Metadata.Modules, ";")
	fields := strings.Split(stack[len(stack)-1], ",")
	if len(fields) < 3 || fields[1] == "" || strings.HasPrefix(fields[1], "_empty_nn_module") {
		return ""
	}
	class := fields[len(fields)-1]
	return Printable(strings.Join(fields[1:len(fields)-1], ",") + " (" + class[strings.LastIndex(class, ".")+1:] + ")")
}

// Printable keeps a name from the file short, and on one line.
func Printable(name string) string {
	quoted := strconv.Quote(fmt.Sprintf("%.200s", name))
	return quoted[1 : len(quoted)-1]
}
