package syntax

var (
	slashes  = []span{{open: "//", class: Comment}}
	stars    = []span{{open: "/*", end: "*/", class: Comment, multiline: true}}
	hashes   = []span{{open: "#", class: Comment}}
	dashes   = []span{{open: "--", class: Comment}}
	markup   = []span{{open: "<!--", end: "-->", class: Comment, multiline: true}}
	double   = []span{{open: `"`, end: `"`, class: String}}
	single   = []span{{open: "'", end: "'", class: String}}
	backtick = []span{{open: "`", end: "`", class: String, multiline: true, raw: true}}
	triple   = []span{{open: `"""`, end: `"""`, class: String, multiline: true}, {open: "'''", end: "'''", class: String, multiline: true}}
	prose    = []span{{open: "```", class: Comment}, {open: "`", end: "`", class: String, raw: true}, {open: "#", class: Keyword}}
)

const (
	literals = "true false nil null undefined True False None NULL nullptr "
	flow     = "if else for while do switch case default break continue return "
	objects  = "class new this try catch finally throw import static enum "
)

// names are extensions and whole file names, in lower case.
var languages = []struct {
	names    string
	spans    [][]span
	keywords string
}{
	{".go go.mod", [][]span{slashes, stars, double, single, backtick},
		"if else for switch case default break continue return goto fallthrough select go defer range " +
			"package import func type struct interface map chan const var"},
	{".c .h .cc .cpp .cxx .hh .hpp .m .cu", [][]span{slashes, stars, double, single},
		flow + objects + "goto struct union typedef sizeof const volatile extern inline void char short int long float double bool " +
			"signed unsigned auto namespace using template typename virtual override public private protected delete " +
			"include define ifdef ifndef endif"},
	{".java .kt .kts .scala .cs .groovy .gradle .dart .swift", [][]span{slashes, stars, triple, double, single},
		flow + objects + "package namespace using interface extends implements abstract final override public private protected " +
			"internal void int long boolean bool double throws super val var let const fun func def struct object when guard in is async await"},
	{".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte", [][]span{slashes, stars, double, single, backtick},
		flow + objects + "function const let var export from as extends implements interface type async await yield of in " +
			"typeof instanceof delete void super public private protected readonly"},
	{".rs", [][]span{slashes, stars, double},
		"if else for while loop match break continue return in fn let mut const static struct enum trait impl type pub use mod " +
			"crate self Self super as where move ref dyn unsafe async await"},
	{".zig", [][]span{slashes, double, single},
		flow + "fn pub const var struct enum union error try catch defer errdefer comptime orelse test"},
	{".php", [][]span{slashes, stars, hashes, double, single},
		flow + objects + "function fn foreach elseif as echo use namespace const extends implements interface public private protected"},
	{".py .pyi .bzl", [][]span{hashes, triple, double, single},
		"if elif else for while break continue return pass def class lambda import from as with try except finally raise " +
			"yield async await and or not in is global nonlocal assert del"},
	{".rb .ex .exs gemfile rakefile", [][]span{hashes, double, single},
		"if elsif else unless case when while until for in do end begin rescue ensure return yield def defp defmodule class module self fn"},
	{".sh .bash .zsh .fish .bashrc .zshrc .envrc", [][]span{hashes, double, single},
		"if then elif else fi for while until in do done case esac end function return exit local export set"},
	{"dockerfile containerfile", [][]span{hashes, double, single},
		"FROM AS RUN CMD COPY ADD ENV ARG WORKDIR USER EXPOSE ENTRYPOINT VOLUME LABEL"},
	{".lua", [][]span{dashes, double, single}, "if then elseif else end for while repeat until in do break return function local and or not"},
	{".sql", [][]span{dashes, stars, double, single},
		"SELECT FROM WHERE JOIN ON GROUP ORDER BY INSERT INTO VALUES UPDATE SET DELETE CREATE ALTER DROP TABLE INDEX AND OR NOT AS"},
	{".proto .tf .hcl .nix", [][]span{slashes, stars, hashes, double}, "message service rpc enum import resource variable module let in"},
	{".yaml .yml .toml .ini .cfg .conf .env .mk .cmake .gitignore makefile", [][]span{hashes, triple, double, single}, ""},
	{".json .jsonc .json5 .scss .less", [][]span{slashes, stars, double}, ""},
	{".css", [][]span{stars, double, single}, ""},
	{".html .htm .xml .svg", [][]span{markup, double}, ""},
	{".md .mdx", [][]span{markup, prose}, ""},
}
