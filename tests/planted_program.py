"""Generates C and C++ programs with memory errors, and with correct code that comes close to them.

Each case is a function with a statement on each line. `python3 planted_program.py SEED [c|cc]`
prints a program.
"""

import random
import sys

PREAMBLE = """\
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>
#ifdef __cplusplus
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#endif

/* The compiler must know nothing of these values, nor of what they point to. */
#define HIDE(value) ({ __typeof__((value) + 0) v_ = (value); \\
    __asm__ volatile("" : "+r"(v_) : : "memory"); v_; })
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define DECIDE(condition) do { if (condition) __asm__ volatile("nop"); } while (0)
#define APART static __attribute__((noinline))

static volatile long sink;
static int zeros, pipe_ends[2];
"""
INTEGERS = {"uint8_t": 1, "int16_t": 2, "uint32_t": 4, "int64_t": 8}


class Cases:
    """Each method gives the lines of one case, which has a mistake if `wrong`."""

    def __init__(self, rng):
        self.rng = rng
        self.pick = rng.choice
        self.helpers = []

    def helper(self, *lines):
        """Defines a function, with @ for its name."""
        name = f"helper_{len(self.helpers)}"
        self.helpers.append("\n".join(lines).replace("@", name))
        return name

    def size(self):
        return self.pick([self.rng.randint(2, 40), self.rng.randint(40, 600), 40_000, 300_000])

    def allocate(self, type, count, zeroed=False):
        size = f"{count} * sizeof({type})"
        forms = [
            f"malloc({size})",
            f"realloc(HIDE((char *)malloc(1)), {size})",
            f"memalign({self.pick([16, 64, 4096])}, {size})",
            f"reallocarray(NULL, {count}, sizeof({type}))",
        ]
        call = f"calloc({count}, sizeof({type}))" if zeroed else self.pick(forms)
        return f"{type} *p = HIDE(({type} *){call});"

    def touch(self, place):
        return self.pick([f"sink = {place};", f"{place} = 7; KEEP(p);"])

    def bounds(self, wrong):
        type, count = self.pick(list(INTEGERS)), self.size()
        index = self.pick([count, count + 1, -1, -2] if wrong else [0, count - 1])
        return [self.allocate(type, count, True), self.touch(f"p[HIDE({index})]"), "free(p);"]

    def loop_bounds(self, wrong):
        type, count = self.pick([*INTEGERS, "float", "double"]), self.rng.randint(3, 200)
        return [
            self.allocate(type, count),
            f"for (long i = 0, n = HIDE({count + wrong}); i < n; i++) p[i] = ({type})i;",
            "KEEP(p);",
            "free(p);",
        ]

    def after_free(self, wrong):
        type, count = self.pick(list(INTEGERS)), self.size()
        ending = self.pick(["free(HIDE(p));", f"free(realloc(HIDE(p), {count}));"])
        use = self.touch(f"p[{self.rng.randrange(count)}]")
        reuse = f"void *other = HIDE(({type} *)malloc({count} * sizeof({type})));"
        steps = [ending, reuse, use] if wrong else [use, ending, reuse]
        return [self.allocate(type, count, True), *steps, "free(other);"]

    def shrunk(self, wrong):
        count = self.rng.randint(9, 99)
        return [
            self.allocate("char", count + 50, True),
            f"p = HIDE((char *)realloc(p, {count}));",
            self.touch(f"p[{count - 1 + wrong}]"),
            "free(p);",
        ]

    def below_stack(self, wrong):
        leak = self.helper(
            "APART long *@(void) {",
            f"    long local[{self.rng.randint(80, 200)}] = {{1}};",
            "    return HIDE(&local[0]);",
            "}",
        )
        return [f"long *p = {leak}();", "sink = *p;" if wrong else "KEEP(p);"]

    def string_bounds(self, wrong):
        count = self.rng.randint(2, 150)
        use = self.pick(
            [
                "sink = strlen(p);",
                "sink = strchr(p, 'z') != NULL;",
                f"sink = memchr(p, 'z', HIDE({count + wrong})) != NULL;",
                f"memset(p, 0, HIDE({count + wrong})); KEEP(p);",
                "sink = strspn(p, HIDE(\"ab\"));",
                "sink = strstr(p, HIDE(\"az\")) != NULL;",
                "memset(text, 'a', 199); text[199] = 0; sink = strcmp(p, HIDE(text));",
                "text[0] = 0; strcat(HIDE(text), p); KEEP(text);",
                'sink = snprintf(text, 9, HIDE("%s"), p);',
                "free(HIDE(strdup(p)));",
                f"memmove(p + 1, p, HIDE({count - 1 + wrong})); KEEP(p);",
                f"memcpy(text, p, HIDE({count + wrong})); KEEP(text);",
                f"memset(text, 'b', 200); text[{count - 1 + wrong}] = 0; strcpy(p, HIDE(text));",
            ]
        )
        return [
            "char text[200];",
            self.allocate("char", count),
            f"memset(p, 'a', {count});",
            "KEEP(p);" if wrong else f"p[{count - 1}] = 0; KEEP(p);",
            use,
            "free(HIDE(p));",
        ]

    def overlap(self, wrong):
        length = self.rng.randint(8, 60)
        gap = self.rng.randint(1, length - 2) if wrong else length + 1
        call = self.pick([f"strcpy(p, HIDE(p + {gap}))", f"strncpy(p, p + {gap}, HIDE({length}))"])
        return [
            self.allocate("char", 200, True),
            f"memset(p + {gap}, 'a', {length});",
            f"{call};",
            "free(HIDE(p));",
        ]

    def undefined_memory(self, type, count):
        """Lines that make `p` point to it, and those that end it."""
        if self.rng.random() < 0.5:
            return [self.allocate(type, count)], ["free(p);"]
        return [f"{type} local[{count}];", f"{type} *p = HIDE(&local[0]);"], []

    def use(self, value):
        table = "static const volatile char table[4] = {1};"
        return self.pick(
            [
                f"DECIDE({value});",
                f"DECIDE(({value}) > 3);",
                f"{table} sink = table[({value}) & 3];",
                f"DECIDE(__builtin_popcountl({value}) > 1);",
                f"DECIDE(HIDE(1000) / (({value}) | 64) > 9);",
                f"DECIDE(HIDE(1u << (({value}) & 7)) & 4);",
                f"DECIDE((float)({value}) * 0.5f < 9);",
            ]
        )

    def undefined_flow(self, wrong):
        """The value takes a random way from its memory to its use."""
        type, count = self.pick(list(INTEGERS)), self.rng.randint(4, 40)
        start, end = self.undefined_memory(type, count)
        lines = [*start, f"memset(p, 1, {count - wrong} * sizeof(*p));", "KEEP(p);"]
        lines += [f"{type} v = p[{count - 1}];"]
        for step in range(self.rng.randint(0, 4)):
            lines.append(f"{{ {self.carry(type, step)} }}")
        return [*lines, self.use("v"), *end]

    def carry(self, type, step):
        passed = f"APART {type} @(int a, {type} b) {{ KEEP(0); return b + a; }}"
        return self.pick(
            [
                lambda: f"v = HIDE(v) {self.pick('+-^*')} HIDE({2 * step + 3});",
                lambda: f"v = {self.helper(passed)}(HIDE(1), v);",
                lambda: f"volatile double d = (int)v; v = ({type})(d + 1);",
                lambda: f"volatile long double d = v; v = ({type})d;",
                lambda: f"static volatile {type} global; global = v; v = global;",
                lambda: f"{type} a[9] = {{0, v}}, b[9]; memcpy(b, HIDE(a), HIDE(sizeof a)); "
                "v = HIDE(b)[1];",
                lambda: f"{type} *h = ({type} *)malloc(8); *h = v; "
                f"h = ({type} *)realloc(HIDE(h), 99); v = *HIDE(h); free(h);",
            ]
        )()

    def undefined_bits(self, wrong):
        start, end = self.undefined_memory("uint32_t", 2)
        bit, shift = self.rng.randrange(20), self.rng.randrange(8)
        setting = self.pick([f"|= 1u << {bit}", f"&= ~(1u << {bit})"])
        mask = 1 << (bit + shift + wrong)
        return [*start, f"p[1] {setting};", f"DECIDE(HIDE(HIDE(p)[1] << {shift}) & {mask}u);", *end]

    def undefined_field(self, wrong):
        width = self.rng.randint(1, 7)
        return [
            f"struct fields {{ char a; int b : {width + 1}, c : 5; double d; }} one, two;",
            "struct fields *p = HIDE(&one), *q = HIDE(&two);",
            "p->a = 1, p->b = 0; KEEP(p);",
            "*q = *p; KEEP(q);",
            f"DECIDE(q->{self.pick(['c', 'd > 1']) if wrong else self.pick('ab')});",
        ]

    def undefined_sum(self, wrong):
        type, count = self.pick([*INTEGERS, "float"]), self.rng.randint(20, 90)
        start, end = self.undefined_memory(type, count)
        hole = self.rng.randrange(count)
        return [
            *start,
            f"for (int i = 0; i < {count}; i++) if (i != HIDE({hole if wrong else -1})) p[i] = 1;",
            f"{type} sum = 0;",
            f"for (int i = 0, n = HIDE({count}); i < n; i++) sum += p[i];",
            "DECIDE(sum > 5);",
            *end,
        ]

    def undefined_vector(self, wrong):
        type, count = self.pick([*INTEGERS, "float", "double"]), self.rng.randint(33, 90)
        hole, other = self.rng.sample(range(count), 2)
        step = self.pick(["p[i] + 3", "p[i] * p[i]", "(int)p[i] >> 2", f"({type})(p[i] / 4)"])
        return [
            self.allocate(type, count),
            f"for (int i = 0; i < {count}; i++) if (i != HIDE({hole})) p[i] = 9;",
            f"{self.pick([*INTEGERS, 'float'])} made[{count}];",
            f"for (int i = 0; i < {count}; i++) made[i] = {step};",
            f"DECIDE(HIDE(&made[0])[{hole if wrong else other}] > 5);",
            "free(p);",
        ]

    def undefined_frame(self, wrong):
        """Stack that has been written before."""
        fill = self.helper(
            "APART void @(jmp_buf *out) { char old[900]; memset(old, 1, 900); KEEP(old);",
            "    if (out) longjmp(*out, 1); }",
        )
        count = self.rng.randint(8, 500)
        made = self.pick(["char room[HIDE({})];", "void *room = alloca(HIDE({}));"])
        filled = self.pick([f"{fill}(0);", f"jmp_buf out; if (!setjmp(out)) {fill}(&out);"])
        # After a longjmp, Memcheck takes what was written in the red zone for defined.
        red_zone = 128 if "setjmp" in filled else 0
        return [
            filled,
            made.format(count + red_zone),
            f"char *p = HIDE((char *)room); memset(p, 1, {count - 1 + (not wrong)}); KEEP(p);",
            self.use(f"p[{count - 1}]"),
        ]

    def undefined_growth(self, wrong):
        count = self.size()
        return [
            self.allocate("char", count, True),
            f"p = HIDE((char *)realloc(p, {count + self.size()}));",
            self.use(f"p[{count - 1 + wrong}]"),
            "free(p);",
        ]

    def undefined_request(self, wrong):
        return [
            "struct stat status; struct pollfd wait;",
            "sink = fstat(zeros, &status); DECIDE(status.st_mode);",
            f"wait.fd = zeros; {'' if wrong else 'wait.events = POLLIN;'}",
            "sink = poll(HIDE(&wait), 1, 0);",
        ]

    def wide_string(self, wrong):
        count = self.rng.randint(2, 60)
        use = self.pick(["wcslen(p)", "wcschr(p, 'z') != NULL", "wcsrchr(p, 'z') != NULL"])
        return [
            self.allocate("wchar_t", count),
            f"wmemset(p, 'a', {count}); p[{count - 1}] = {int(wrong)}; KEEP(p);",
            f"sink = {use};",
            "free(p);",
        ]

    def undefined_string(self, wrong):
        count = self.rng.randint(3, 90)
        use = self.pick(["strlen(p)", "strrchr(p, 'z') != NULL", "strnlen(p, HIDE(99))"])
        return [
            self.allocate("char", count + 40),
            f"memset(p, 'a', {count - wrong}); p[{count}] = 0; KEEP(p);",
            f"sink = {use};",
            "free(p);",
        ]

    def undefined_output(self, wrong):
        count = self.rng.randint(2, 300)
        start, end = self.undefined_memory("char", count)
        call = self.pick(
            [
                f"sink = write(zeros, p, {count});",
                f"struct iovec part = {{p, {count}}}; sink = writev(zeros, &part, 1);",
                f"sink = lseek(zeros, p[{count - 1}], SEEK_SET);",
            ]
        )
        return [*start, f"sink = read(zeros, p, {count - wrong});", call, *end]

    def short_input(self, wrong):
        count = self.rng.randint(1, 8)
        start, end = self.undefined_memory("char", 16)
        return [
            *start,
            f'sink = write(pipe_ends[1], "abcdefgh", {count});',
            "sink = read(pipe_ends[0], p, 16);",
            self.use(f"p[{count - 1 + wrong}]"),
            *end,
        ]

    def buffer_bounds(self, wrong):
        count = self.rng.randint(2, 300)
        call = f"sink = {self.pick(['read', 'write'])}(zeros, p, HIDE({count + wrong}));"
        return [self.allocate("char", count, True), call, "free(p);"]

    def bad_free(self, wrong):
        mistakes = [
            ["free(HIDE(p));", "free(HIDE(p));"],
            ["free(HIDE(p));", "KEEP(realloc(HIDE(p), 5));"],
            ["free(HIDE(p + 1));", "free(p);"],
            ["static char global[9]; free(HIDE(global));", "free(p);"],
            ["char local[9]; free(HIDE(local));", "free(p);"],
        ]
        right = ["free(HIDE((char *)0));", "free(p);"]
        return [self.allocate("char", self.size()), *(self.pick(mistakes) if wrong else right)]

    def leak(self, wrong):
        """A list, of which only the head is lost definitely."""
        return [
            "static void *volatile *volatile kept;",
            self.allocate("uintptr_t", self.rng.randint(2, 99), True),
            "p[1] = (uintptr_t)malloc(24); KEEP(p);",
            "kept = (void **)p;",
            "kept = NULL;" if wrong else "KEEP(p);",
        ]


class CxxCases(Cases):
    def mismatch(self, wrong):
        pairs = [("new int", "delete p"), ("new int[9]", "delete[] p")]
        pairs += [("(int *)malloc(36)", "free(p)")]
        made, ended = self.rng.sample(pairs, 2)
        return [f"int *p = HIDE({made[0]});", f"{(ended if wrong else made)[1]};"]

    def vector(self, wrong):
        count = self.rng.randint(1, 50)
        grow = "values.resize(1000);"
        steps = ["int *p = HIDE(&values[0]);", grow][:: 1 if wrong else -1]
        return [f"std::vector<int> values({count});", *steps, self.touch("*p")]

    def string(self, wrong):
        return [
            f"auto text = std::make_unique<std::string>({self.rng.randint(1, 80)}, 'a');",
            "const char *p = HIDE(text->c_str());",
            "text.reset();" if wrong else "KEEP(p);",
            "sink = *p;",
        ]

    def member(self, wrong):
        return [
            "struct Shape { int set, unset; Shape() : set(1) {} virtual ~Shape() {} };",
            "Shape *p = HIDE(new Shape);",
            self.use("p->unset" if wrong else "p->set"),
            "delete p;",
        ]

    def erased(self, wrong):
        return [
            "std::map<int, long> table;",
            f"for (int i = 0; i < {self.rng.randint(3, 30)}; i++) table[i] = i;",
            "long *p = HIDE(&table[1]);",
            f"table.erase({1 if wrong else 2});",
            self.touch("*p"),
        ]

    def thrown(self, wrong):
        thrower = self.helper('APART void @(void) { throw std::runtime_error("planted"); }')
        return [
            "long *p = HIDE(new long[4]());",
            f"try {{ std::unique_ptr<long[]> owner({'p' if wrong else 'new long[2]'});",
            f"    {thrower}(); }} catch (const std::exception &error) {{ KEEP(error.what()); }}",
            "sink = HIDE(p)[1];",
            "KEEP(p);" if wrong else "delete[] p;",
        ]


C_CASES = (
    "bounds loop_bounds after_free shrunk below_stack string_bounds overlap undefined_flow "
    "undefined_flow undefined_bits undefined_field undefined_sum undefined_string "
    "undefined_vector undefined_frame undefined_growth undefined_request wide_string "
    "undefined_output short_input buffer_bounds bad_free leak"
).split()
CXX_CASES = "mismatch vector string member erased thrown".split()
CALLERS = [
    "@(0);",
    "@(0);",
    "{ pthread_t t; pthread_create(&t, 0, in_thread, (void *)@); pthread_join(t, 0); }",
    "signal(SIGUSR1, @); raise(SIGUSR1);",
]
RUNNERS = """\
static void *in_thread(void *function) { ((void (*)(int))function)(0); return NULL; }
/* Old pointers on the stack could hide a leak. */
APART void wipe_stack(void) { char room[65536]; memset(room, 0, sizeof room); KEEP(room); }
"""


def generate(seed, language):
    """A program with each kind of case twice, once with its mistake."""
    rng = random.Random(f"{seed}.{language}")
    cases = CxxCases(rng)
    names = C_CASES + CXX_CASES * (language == "cc")
    chosen = [(name, wrong) for name in names for wrong in (False, True)]
    rng.shuffle(chosen)
    functions, calls = [], []
    for number, (name, wrong) in enumerate(chosen):
        function = f"{'wrong' if wrong else 'right'}_{name}_{number}"
        body = "".join(f"    {line}\n" for line in getattr(cases, name)(wrong))
        functions.append(f"APART void {function}(int unused)\n{{\n{body}    KEEP(0);\n}}\n")
        # A thread's stack outlives it, with its old pointers.
        calls.append((CALLERS[0] if name == "leak" else rng.choice(CALLERS)).replace("@", function))
    lines = ['zeros = open("/dev/zero", O_RDWR);', "sink = pipe(pipe_ends);", *calls]
    main = "int main(void)\n{\n" + "".join(f"    {line}\n" for line in lines)
    main += "    wipe_stack();\n}\n"
    return "\n".join([PREAMBLE, *cases.helpers, *functions, RUNNERS, main])


if __name__ == "__main__":
    print(generate(int(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "c"))
