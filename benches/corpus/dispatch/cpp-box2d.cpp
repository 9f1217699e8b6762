// Drops shapes into a pit with Box2D, whose shapes, contacts, joints and queries are virtual.
#include <Box2D/Box2D.h>

#include <cstdint>
#include <cstdio>

struct Listener : b2ContactListener, b2RayCastCallback {
  uint64_t sum = 0;
  void BeginContact(b2Contact *) override { sum++; }
  float32 ReportFixture(b2Fixture *, const b2Vec2 &, const b2Vec2 &, float32 fraction) override {
    sum = sum * 31 + uint64_t(1000 * fraction);
    return 1;
  }
};

int main() {
  Listener listener;
  b2World *world = new b2World(b2Vec2(0, -10));
  world->SetContactListener(&listener);
  b2BodyDef definition;
  b2ChainShape pit;
  b2Vec2 corners[] = {{-12, 40}, {-10, 0}, {10, 0}, {12, 40}};
  pit.CreateChain(corners, 4);
  b2Body *last = world->CreateBody(&definition);
  last->CreateFixture(&pit, 0);

  b2CircleShape ball;
  ball.m_radius = 0.45f;
  b2PolygonShape box;
  box.SetAsBox(0.4f, 0.4f);
  definition.type = b2_dynamicBody;
  for (int i = 0; i < 150; i++) {
    definition.position.Set(i % 15 * 1.2f - 8.5f + i / 15 * 0.05f, 1 + i / 15 * 1.5f);
    b2Body *body = world->CreateBody(&definition);
    body->CreateFixture(i % 3 ? static_cast<b2Shape *>(&ball) : &box, 1);
    if (i % 3 == 2) {
      b2DistanceJointDef joint;
      joint.Initialize(last, body, last->GetPosition(), body->GetPosition());
      world->CreateJoint(&joint);
    }
    last = body;
  }
  for (int step = 0; step < 300; step++) {
    world->Step(1 / 60.0f, 6, 2);
    for (int x = -9; x < 10; x++) world->RayCast(&listener, b2Vec2(0, 30), b2Vec2(x, -1));
  }
  std::printf("%016llx\n", (unsigned long long)listener.sum);
}
