// Ordinary C++: templates, lambdas, operators, virtual calls, streams and exceptions.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace
{
struct Point {
    long x, y;
    bool operator<(const Point &other) const
    {
        return x != other.x ? x < other.x : y < other.y;
    }
};

unsigned long next_random()
{
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1;
    return state >> 40;
}
} // namespace

namespace shapes
{
struct Shape {
    virtual ~Shape() = default;
    virtual std::string describe(int precision) const = 0;
};

template <typename Length, int Sides> struct Polygon : Shape {
    Length side = next_random() % 1000;
    std::string describe(int precision) const override
    {
        std::ostringstream text;
        text.precision(precision);
        text << Sides << " sides of " << side;
        if (precision == 0)
            throw std::invalid_argument(text.str());
        return text.str();
    }
};
} // namespace shapes

static long visit(const std::vector<Point> &points, const std::function<long(Point)> &measure)
{
    long total = 0;
    for (const Point &point : points)
        total += measure(point);
    return total;
}

static long arrange()
{
    std::vector<Point> points;
    std::map<Point, unsigned short> counts;
    for (int count = 0; count < 1500; count++) {
        points.push_back({long(next_random() % 50), long(next_random() % 50)});
        counts[points.back()]++;
    }
    std::sort(points.begin(), points.end());
    std::stable_sort(points.begin(), points.end(), [](Point a, Point b) { return a.y < b.y; });
    return visit(points, [&](Point point) { return counts.at(point); });
}

int main()
{
    std::map<std::string, int> seen;
    for (int round = 0; round < 600; round++) {
        std::unique_ptr<shapes::Shape> shape;
        if (round % 2)
            shape = std::make_unique<shapes::Polygon<double, 3>>();
        else
            shape = std::make_unique<shapes::Polygon<unsigned long, 4>>();
        try {
            seen[shape->describe(round % 20)]++;
        } catch (const std::exception &error) {
            seen[error.what()]--;
        }
    }
    std::cout << seen.size() << ' ' << arrange() + arrange() + arrange() << std::endl;
}
