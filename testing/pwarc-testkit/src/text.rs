//! Invented prose, source code and program output, with about the redundancy of the real things.

use std::fmt::Write;
use std::sync::LazyLock;

use crate::Rng;

const COMMON: &str = "the to a and is of in that it for this with not on be as now we so but if when from are \
    file test should can will then each only one all before after because which there has have no by an or at \
    change error value call function read write check run use make add fix keep return need look first next last \
    new old same other empty missing wrong right still already also again never every both between without into \
    line name list path type field case result request response buffer index length state config build module \
    handler client server cache queue lock thread stream record table column query message event timer option \
    parse open close send receive start stop update remove insert find sort merge split copy move load save retry \
    fails passes works seems means shows takes gives holds uses needs happens returns expects ignores contains \
    small large slow fast safe simple clear whole single second third default current previous local remote \
    problem reason cause example version branch commit review comment warning output input limit order count size";
/// An invented syllable is one of these starts, followed by one of the endings below.
const SYLLABLE_STARTS: [&str; 24] = [
    "b", "c", "d", "f", "g", "h", "l", "m", "n", "p", "r", "s", "t", "v", "w", "br", "ch", "cl", "gr", "pl", "sh",
    "st", "tr", "",
];
const SYLLABLE_ENDINGS: [&str; 20] =
    ["a", "e", "i", "o", "u", "an", "ar", "el", "en", "er", "et", "id", "il", "in", "is", "ol", "on", "or", "um", "ay"];
const FOREIGN: [&str; 8] = ["配置", "测试通过", "缓存", "größer", "déjà", "ошибка", "ファイル", "🙂"];
const TYPES: [&str; 8] = ["string", "number", "boolean", "string[]", "Buffer", "Promise<void>", "unknown", "Options"];

/// Statements of a function. `$` is a local name, `@` a name of the project, `#` a number and `~` a few words.
const STATEMENTS: [&str; 16] = [
    "const $ = @($, $);",
    "const $ = await this.@.@($);",
    "if (!$) {\n    throw new Error(\"~\");\n  }",
    "// ~",
    "$.@ = $;",
    "if ($.length === 0) {\n    return undefined;\n  }",
    "for (const $ of $.@) {\n    $.push(@($));\n  }",
    "expect($.@).toEqual($);",
    "let $ = #;",
    "logger.debug(\"~\", { $, $ });",
    "if ($ !== undefined && $.@ > #) {\n    $ = $.@;\n  }",
    "try {\n    await @($);\n  } catch (error) {\n    return { ok: false, error };\n  }",
    "const { $, $ } = options;",
    "$ = Math.min($, $.length - #);",
    "const $ = $.map((item) => item.@).filter(Boolean);",
    "await $.@({ $: true, timeout: #00 });",
];

/// Words by falling frequency: plain English, then invented ones.
static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut rng = Rng::new(0);
    let mut syllable = || [rng.pick(&SYLLABLE_STARTS), rng.pick(&SYLLABLE_ENDINGS)].concat();
    let invented = (0..).map(|rank| (0..2 + usize::from(rank % 3 == 0)).map(|_| syllable()).collect());
    COMMON.split(' ').map(String::from).chain(invented).take(4095).collect()
});

/// The position in [`WORDS`] from which names are taken. The words before it are mostly such as "the" and "of".
const FIRST_NOUN: usize = 42;

fn push_words(rng: &mut Rng, count: usize, out: &mut String) {
    let words = &*WORDS;
    let mut rank = rng.skewed(words.len());
    for index in 0..count {
        out.push_str(if index == 0 { "" } else { " " });
        out.push_str(&words[rank]);
        // Most words are followed by one of a few others, which makes phrases recur.
        let mut usual = Rng::new((rank * 8 + rng.skewed(3)) as u64);
        rank = if rng.one_in(4) { rng.skewed(words.len()) } else { 3 + usual.skewed(1023) + usual.below(40) };
    }
}

/// `count` words without punctuation.
pub fn words(rng: &mut Rng, count: usize) -> String {
    let mut out = String::new();
    push_words(rng, count, &mut out);
    out
}

/// Whole sentences of Markdown, at least `len` bytes, with a little text outside ASCII.
pub fn prose(rng: &mut Rng, len: usize) -> String {
    let mut out = String::with_capacity(len + 200);
    loop {
        let start = out.len();
        let count = 4 + rng.below(14);
        push_words(rng, count, &mut out);
        out[start..=start].make_ascii_uppercase();
        match rng.below(40) {
            0 => out.extend([" ", rng.pick(&FOREIGN)]),
            1..8 => out.extend([" `", noun(rng), "()`"]),
            _ => {}
        }
        out.push('.');
        if out.len() >= len {
            return out;
        }
        out.push_str(rng.pick(&[" ", " ", " ", " ", "\n\n", "\n- "]));
    }
}

fn noun(rng: &mut Rng) -> &'static str {
    let range = if rng.one_in(4) { WORDS.len() - FIRST_NOUN } else { 160 };
    &WORDS[FIRST_NOUN + rng.below(range)]
}

/// An invented source tree with any number of files. Each part of a file is generated on demand, and is the same
/// each time.
#[derive(Debug, Clone)]
pub struct Project(Rng);

impl Project {
    /// The tree for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Rng::new(seed))
    }

    /// A name for its folder.
    pub fn name(&self) -> String {
        let mut rng = self.0.clone();
        format!("{}-{}", WORDS[300 + rng.below(3000)], WORDS[FIRST_NOUN + rng.below(160)])
    }

    /// The relative path of the file numbered `file`.
    pub fn path(&self, file: usize) -> String {
        let mut folder = self.0.fork(file as u64 / 8).fork(1);
        let mut rng = self.0.fork(file as u64).fork(2);
        format!("src/{}/{}-{}.ts", noun(&mut folder), noun(&mut rng), noun(&mut rng))
    }

    fn push_name(&self, rank: usize, out: &mut String) {
        let mut rng = self.0.fork(!(rank as u64));
        out.push_str(noun(&mut rng));
        for _ in 0..rng.below(3) {
            let start = out.len();
            out.push_str(noun(&mut rng));
            out[start..=start].make_ascii_uppercase();
        }
    }

    /// Whole functions of `file` from the one numbered `first` on, at least `len` bytes.
    pub fn source(&self, file: usize, first: usize, len: usize) -> String {
        let mut out = String::with_capacity(len + 1000);
        for function in first.. {
            self.push_function(file, self.0.fork(file as u64).fork(3 + function as u64), &mut out);
            if out.len() >= len {
                break;
            }
        }
        out
    }

    fn push_function(&self, file: usize, mut rng: Rng, out: &mut String) {
        let locals: [&str; 3] = std::array::from_fn(|_| WORDS[FIRST_NOUN + 40 + rng.skewed(127)].as_str());
        let mut expand = |template: &str, rng: &mut Rng| {
            for piece in template.split_inclusive(['$', '@', '#', '~', '%']) {
                let (literal, mark) = piece.split_at(piece.len() - 1);
                out.push_str(literal);
                match mark {
                    "$" => out.push_str(locals[rng.skewed(3)]),
                    "@" if rng.one_in(4) => self.push_name(rng.skewed(1023), out),
                    "@" => self.push_name(1024 + file * 8 + rng.skewed(15), out),
                    "#" => write!(out, "{}", rng.skewed(63) + 1).unwrap(),
                    "~" => push_words(rng, 7, out),
                    "%" => out.push_str(TYPES[rng.skewed(8)]),
                    other => out.push_str(other),
                }
            }
        };
        expand("/** ~ */\nexport async function @($: %, options: %) {\n", &mut rng);
        for _ in 0..2 + rng.below(9) {
            for part in ["  ", STATEMENTS[rng.below(16).min(rng.below(16))], "\n"] {
                expand(part, &mut rng);
            }
        }
        expand("  return $;\n}\n\n", &mut rng);
    }

    /// The output of a test run over the files from `file` on, at least `len` bytes. Only its times vary.
    pub fn test_log(&self, rng: &mut Rng, file: usize, len: usize) -> String {
        let mut out = String::with_capacity(len + 200);
        for case in 0.. {
            let mut fixed = self.0.fork((file + case / 12) as u64).fork(!(case as u64 % 12));
            write!(out, " ✓ {} > ", self.path(file + case / 12)).unwrap();
            push_words(&mut fixed, 6, &mut out);
            writeln!(out, " ({} ms)", rng.skewed(255)).unwrap();
            if out.len() >= len {
                break;
            }
        }
        out
    }
}
