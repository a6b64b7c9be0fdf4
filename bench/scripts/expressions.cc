// Evaluates random expression trees by virtual calls. A division by zero throws.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

struct Node {
    virtual ~Node() = default;
    virtual unsigned evaluate(unsigned x) const = 0;
};
using Tree = std::unique_ptr<Node>;

struct Variable : Node {
    unsigned offset;
    explicit Variable(unsigned offset) : offset(offset)
    {
    }
    unsigned evaluate(unsigned x) const override
    {
        return x + offset;
    }
};

struct Divide {
    unsigned operator()(unsigned left, unsigned right) const
    {
        if (right % 256 == 0)
            throw std::domain_error("division by zero");
        return left / (right % 256);
    }
};

template <class Operation> struct Binary : Node {
    Tree left, right;
    Binary(Tree left, Tree right) : left(std::move(left)), right(std::move(right))
    {
    }
    unsigned evaluate(unsigned x) const override
    {
        return Operation()(left->evaluate(x), right->evaluate(x));
    }
};

static Tree grow(std::mt19937 &chance, int depth)
{
    if (depth == 0)
        return std::make_unique<Variable>(chance());
    Tree left = grow(chance, depth - 1), right = grow(chance, depth - 1);
    switch (chance() % 8) {
    case 0:
        return std::make_unique<Binary<Divide>>(std::move(left), std::move(right));
    case 1:
        return std::make_unique<Binary<std::multiplies<>>>(std::move(left), std::move(right));
    case 2:
    case 3:
        return std::make_unique<Binary<std::bit_xor<>>>(std::move(left), std::move(right));
    default:
        return std::make_unique<Binary<std::plus<>>>(std::move(left), std::move(right));
    }
}

int main(int, char **arguments)
{
    std::mt19937 chance(1);
    unsigned total = 0, thrown = 0;
    for (long round = std::atol(arguments[1]); round > 0; round--) {
        Tree tree = grow(chance, 7);
        for (unsigned x = 0; x < 500; x++) {
            try {
                total += tree->evaluate(x);
            } catch (const std::exception &) {
                thrown++;
            }
        }
    }
    std::printf("%u, %u thrown\n", total, thrown);
}
