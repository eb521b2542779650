package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/nn"
)

// inference is one run of the infer command.
type inference struct {
	problem
	writer
	weights, features string
	settings          nn.Settings
	threads           int
}

var modelKinds = []string{string(nn.KindGCN), string(nn.KindSAGE), string(nn.KindGAT)}

func addModelFlags(cmd *cobra.Command, activation *nn.Activation, aggregation *nn.Aggregation, fallback string) {
	addChoice(cmd, (*string)(activation), "activation", "function between the layers (default: "+fallback+")", "relu", "elu", "leaky_relu", "tanh", "sigmoid")
	addChoice(cmd, (*string)(aggregation), "aggr", "how sage combines neighbours", "mean", "max", "sum")
}

func inferCommand() *cobra.Command {
	var in inference
	cmd := &cobra.Command{
		Use:   "infer gcn|sage|gat --weights FILE --graph FILE --features FILE --out FILE",
		Short: "Compute every node's logits with a trained model",
		Long: `Compute every node's logits with weights from "edgewise train", or with the
state dict of PyG's GCN, GraphSAGE or GAT saved as safetensors.

The weights give the layers' sizes. PyG's do not record the activation or the
aggregation, so without flags these are its defaults, relu and mean.`,
		Example:   `  edgewise infer gat --weights gat.safetensors --graph edges.txt --features x.npy --out logits.npy --activation elu`,
		Args:      oneArgument("a model: gcn, sage or gat"),
		ValidArgs: modelKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			in.console, in.settings.Kind = newConsole(cmd), nn.Kind(args[0])
			defer in.end()
			return in.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.weights, "weights", "", "safetensors file")
	flags.StringVar(&in.graphPath, "graph", "", "edge list, sparse matrix or array of edges")
	flags.StringVar(&in.features, "features", "", "a row for each node")
	in.writer.addFlags(cmd)
	addModelFlags(cmd, &in.settings.Activation, &in.settings.Aggregation, "the file's, else relu")
	flags.IntVar(&in.threads, "threads", 0, "most threads to use (default: all cores)")
	in.problem.addFlags(cmd)
	return cmd
}

func (in *inference) run(cmd *cobra.Command) error {
	if in.weights == "" || in.graphPath == "" || in.features == "" || in.out == "" {
		return errors.New("infer needs --weights, --graph, --features and --out")
	}
	if err := in.check(); err != nil {
		return err
	}
	var model *nn.Model
	err := in.with(in.weights, func(s source) (err error) {
		if model, err = nn.LoadModel(s.File, in.settings); err != nil {
			return fmt.Errorf("%s: %s", s.path, reason(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	in.dtype = "f32"
	features := &input{path: in.features, target: abi.Src}
	if err := in.load([]*input{features}); err != nil {
		return err
	}
	if _, err := in.edges.Weights(); err == nil {
		in.note(in.graphPath, "the model ignores the file's weights")
	}
	in.begin("computing", unknownSteps)
	logits, err := model.Infer(cmd.Context(), in.graph, features.Values, in.threads)
	if err != nil {
		return err
	}
	var columns []string
	for class := 0; in.ids != nil && class < strided.Product(logits.Shape()[1:]); class++ {
		columns = append(columns, fmt.Sprint("logit", class))
	}
	if err := in.write(cmd, &in.problem, output{in.out, "logits", in.label(logits, abi.Dst, columns)}); err != nil {
		return err
	}
	in.end()
	report := cmd.OutOrStdout()
	if in.out == standardOutput {
		report = cmd.ErrOrStderr()
	}
	_, err = fmt.Fprint(report, describeModel(model))
	return err
}

func describeModel(m *nn.Model) string {
	s := m.Settings()
	text := fmt.Sprintf("model: %s, %d", s.Kind, s.In)
	for _, layer := range s.Layers {
		switch {
		case layer.MeanHeads:
			text += fmt.Sprintf(" -> %d (mean of %d heads)", layer.Out, layer.Heads)
		case layer.Heads > 1:
			text += fmt.Sprintf(" -> %d x %d", layer.Heads, layer.Out)
		default:
			text += fmt.Sprint(" -> ", layer.Out)
		}
	}
	if text += ", " + string(s.Activation); s.Kind == nn.KindSAGE {
		text += ", " + string(s.Aggregation)
	}
	if assumed := m.Assumed(); assumed != nil {
		text += fmt.Sprintf("\nassumed: %s (PyG's defaults; see --activation and --aggr)", strings.Join(assumed, ", "))
	}
	return text + "\n"
}
