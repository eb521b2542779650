package formats_test

import (
	"fmt"
	"os"

	"github.com/edgewise/edgewise/formats"
)

func ExampleFile_Edges() {
	// formats.Open takes a path.
	file, _ := formats.FromBytes("payments.csv", []byte("payer;payee;amount\nbo;al;1.250,5\nal;cy;20\n"), formats.Options{})
	edges, err := file.Edges(formats.EdgeOptions{SrcColumn: "payer", DstColumn: "payee", Relabel: true})
	if err != nil {
		panic(err)
	}
	weights, _ := edges.Weights()
	fmt.Println(edges.IDs, edges.Src, edges.Dst, weights)
	// Output: [al bo cy] [1 0] [0 2] [1250.5 20]
}

func ExampleWriteCSV() {
	file, _ := formats.FromBytes("accounts.tsv", []byte("age\tid\n31\t007\n45\t=cmd\n"), formats.Options{})
	table, _ := file.Table(formats.TableOptions{})
	if err := formats.WriteCSV(os.Stdout, table); err != nil {
		panic(err)
	}
	// Output:
	// id,age
	// "007",31
	// '=cmd,45
}
