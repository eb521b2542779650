package tensorfile

// The opcodes that the unpickler knows, named as in Python's module pickletools.
const (
	pickleStop            = '.'
	pickleBinInt1         = 'K'
	pickleBinInt2         = 'M'
	pickleBinInt          = 'J'
	pickleLong1           = 0x8a
	pickleShortBinUnicode = 0x8c
	pickleShortBinBytes   = 'C'
	pickleShortBinString  = 'U'
	pickleBinUnicode      = 'X'
	pickleBinBytes        = 'B'
	pickleBinString       = 'T'
	pickleLong4           = 0x8b
	pickleBinUnicode8     = 0x8d
	pickleBinBytes8       = 0x8e
	pickleByteArray8      = 0x96
	pickleBinFloat        = 'G'
	pickleNone            = 'N'
	pickleNewTrue         = 0x88
	pickleNewFalse        = 0x89
	pickleEmptySet        = 0x8f
	pickleMark            = '('
	pickleEmptyDict       = '}'
	pickleEmptyList       = ']'
	pickleEmptyTuple      = ')'
	pickleTuple           = 't'
	pickleList            = 'l'
	pickleFrozenSet       = 0x91
	pickleTuple1          = 0x85
	pickleTuple2          = 0x86
	pickleTuple3          = 0x87
	pickleAppend          = 'a'
	pickleSetItem         = 's'
	pickleAppends         = 'e'
	pickleSetItems        = 'u'
	pickleAddItems        = 0x90
	pickleProto           = 0x80
	pickleFrame           = 0x95
	pickleBinPut          = 'q'
	pickleLongBinPut      = 'r'
	pickleMemoize         = 0x94
	pickleBinGet          = 'h'
	pickleLongBinGet      = 'j'
	picklePop             = '0'
	picklePopMark         = '1'
	pickleGlobal          = 'c'
	pickleStackGlobal     = 0x93
	pickleReduce          = 'R'
	pickleNewObj          = 0x81
	pickleBuild           = 'b'
	pickleBinPersID       = 'Q'
)
