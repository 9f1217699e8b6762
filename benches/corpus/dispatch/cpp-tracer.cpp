// A ray tracer whose shapes, textures and materials are class hierarchies.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <vector>

struct Vec {
  double x, y, z;
  Vec operator+(Vec o) const { return {x + o.x, y + o.y, z + o.z}; }
  Vec operator-(Vec o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec operator*(double k) const { return {x * k, y * k, z * k}; }
  double dot(Vec o) const { return x * o.x + y * o.y + z * o.z; }
  Vec unit() const { return *this * (1 / std::sqrt(dot(*this))); }
};

struct Ray {
  Vec from, along;
};

struct Texture {
  virtual ~Texture() = default;
  virtual double shade(const Vec &at) const = 0;
};

struct Plain : Texture {
  double grey;
  explicit Plain(double grey) : grey(grey) {}
  double shade(const Vec &) const override { return grey; }
};

struct Checks : Texture {
  double shade(const Vec &at) const override {
    return std::fabs(at.x - std::floor(at.x) - (at.z - std::floor(at.z))) < 0.5 ? 0.9 : 0.2;
  }
};

struct Shape {
  std::unique_ptr<Texture> texture;
  virtual ~Shape() = default;
  virtual bool is_visible() const { return true; }
  virtual double gloss() const { return 0; }
  // Negative for a miss.
  virtual double distance(const Ray &) const = 0;
  virtual Vec normal(const Vec &at) const = 0;
};

struct Sphere : Shape {
  Vec centre;
  double radius;
  Sphere(Vec centre, double radius) : centre(centre), radius(radius) {}
  double distance(const Ray &ray) const override {
    Vec to = centre - ray.from;
    double along = to.dot(ray.along), square = along * along - to.dot(to) + radius * radius;
    return square < 0 ? -1 : along - std::sqrt(square);
  }
  Vec normal(const Vec &at) const override { return (at - centre) * (1 / radius); }
};

struct Mirror : Sphere {
  using Sphere::Sphere;
  double gloss() const override { return 0.7; }
};

struct Marker : Sphere {
  using Sphere::Sphere;
  bool is_visible() const override { return false; }
};

struct Floor : Shape {
  double distance(const Ray &ray) const override { return -ray.from.y / ray.along.y; }
  Vec normal(const Vec &) const override { return {0, 1, 0}; }
};

using Scene = std::vector<std::unique_ptr<Shape>>;

static const Shape *nearest(const Scene &scene, const Ray &ray, double &least) {
  const Shape *hit = nullptr;
  least = 1e9;
  for (auto &shape : scene) {
    if (!shape->is_visible()) continue;
    double distance = shape->distance(ray);
    if (distance > 1e-6 && distance < least) least = distance, hit = shape.get();
  }
  return hit;
}

static double trace(const Scene &scene, const Ray &ray, int depth) {
  double distance;
  const Shape *hit = nearest(scene, ray, distance);
  if (!hit) return 0.3;
  Vec at = ray.from + ray.along * distance, normal = hit->normal(at), sun{0.6, 0.8, 0};
  double light = nearest(scene, {at, sun}, distance) ? 0.1 : 0.1 + std::fabs(normal.dot(sun));
  double own = light * hit->texture->shade(at), gloss = hit->gloss();
  if (gloss == 0 || depth == 0) return own;
  Ray bounced{at, (ray.along - normal * (2 * ray.along.dot(normal))).unit()};
  return own * (1 - gloss) + gloss * trace(scene, bounced, depth - 1);
}

int main() {
  Scene scene;
  scene.push_back(std::make_unique<Floor>());
  scene.back()->texture = std::make_unique<Checks>();
  for (int i = 0; i < 30; i++) {
    Vec centre{i % 6 * 1.5 - 4, 0.6, 4 + i / 6 * 1.5};
    if (i % 7 == 0) scene.push_back(std::make_unique<Marker>(centre, 0.6));
    else if (i % 3 == 0) scene.push_back(std::make_unique<Mirror>(centre, 0.6));
    else scene.push_back(std::make_unique<Sphere>(centre, 0.5));
    scene.back()->texture = std::make_unique<Plain>(0.3 + i / 50.0);
  }
  uint64_t sum = 0;
  for (int y = 0; y < 400; y++)
    for (int x = 0; x < 500; x++) {
      Ray ray{{0, 3, 0}, Vec{x / 400.0 - 0.6, 0.051 - y / 500.0, 1}.unit()};
      sum = sum * 31 + uint64_t(255 * trace(scene, ray, 3));
    }
  std::printf("%016llx\n", (unsigned long long)sum);
}
