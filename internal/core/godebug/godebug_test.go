package godebug

import "testing"

func TestSettings(t *testing.T) {
	for setting, want := range map[string]struct{ avx2, hugePages bool }{
		"":                                  {true, true},
		"cpu.avx2=off":                      {false, true},
		"gctrace=1,cpu.fma=off":             {false, true},
		"cpu.avx=off":                       {false, true},
		"cpu.all=off,cpu.avx2=on":           {false, true},
		"cpu.avx2=off,cpu.all=on":           {true, true},
		"cpu.avx512f=off":                   {true, true},
		"disablethp=1":                      {true, false},
		"disablethp=1,x=y,disablethp=0":     {true, true},
		"notdisablethp=1,cpu.avx2vnni=off,": {true, true},
	} {
		t.Setenv("GODEBUG", setting)
		avx2 := AllowsCPU("avx", "avx2", "fma")
		hugePages := HugePages(make([]byte, 4<<20)) != nil
		if avx2 != want.avx2 || hugePages != want.hugePages {
			t.Errorf("%q allows AVX2 %v and huge pages %v, want %+v", setting, avx2, hugePages, want)
		}
	}
}
