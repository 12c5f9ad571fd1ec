// Draws a GLB of the studio's, which holds one textured mesh, from a view of the model's camera.
const VERTEX_SHADER = `#version 300 es
  uniform mat3 turn;
  uniform vec3 centre;
  uniform vec2 stretch;
  uniform float radius;
  in vec3 POSITION, NORMAL;
  in vec2 TEXCOORD_0;
  out vec3 normal;
  out vec2 uv;
  const float DISTANCE = 3.5;
  void main() {
    vec3 point = turn * (POSITION - centre) / radius;
    normal = turn * NORMAL;
    uv = TEXCOORD_0;
    float depth = DISTANCE - point.z;
    gl_Position = vec4(point.xy * stretch * 0.9 * DISTANCE, 1.0 - DISTANCE * point.z, depth);
  }`;
const FRAGMENT_SHADER = `#version 300 es
  precision highp float;
  uniform sampler2D albedo;
  in vec3 normal;
  in vec2 uv;
  out vec4 colour;
  void main() {
    vec3 facing = normalize(normal);
    facing *= facing.z < -0.2 ? -1.0 : 1.0;  // A user's mesh may be wound either way.
    float key = max(dot(facing, normalize(vec3(-0.4, 0.7, 0.6))), 0.0);
    float light = 0.3 + 0.25 * abs(facing.z) + 0.6 * key;
    colour = vec4(pow(texture(albedo, uv).rgb * light + 0.015 * key, vec3(1.0 / 2.2)), 1.0);
  }`;
const GLB_HEADERS = 20;
const CHUNK_HEADER = 8;
const WIDTHS = { VEC2: 2, VEC3: 3 };

function parseGlb(buffer) {
  const length = new DataView(buffer).getUint32(12, true);
  const tree = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, GLB_HEADERS, length)));
  const bytesOf = ({ bufferView }) => {
    const { byteOffset = 0, byteLength } = tree.bufferViews[bufferView];
    return new Uint8Array(buffer, GLB_HEADERS + length + CHUNK_HEADER + byteOffset, byteLength);
  };
  return { tree, bytesOf };
}

// The camera's right, up and backward directions, as the rows of a matrix.
function cameraRows(azimuth, elevation) {
  const [a, e] = [azimuth, elevation].map((degrees) => (degrees * Math.PI) / 180);
  const { sin, cos } = Math;
  return [
    [cos(a), 0, -sin(a)],
    [-sin(a) * sin(e), cos(e), -cos(a) * sin(e)],
    [sin(a) * cos(e), sin(e), cos(a) * cos(e)],
  ];
}

export class Viewer {
  #gl;
  #program;
  #buffers = {};
  #mesh = null;
  #view = null;

  constructor(canvas) {
    const gl = (this.#gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }));
    if (!gl) return;
    this.#program = gl.createProgram();
    for (const [kind, source] of [
      [gl.VERTEX_SHADER, VERTEX_SHADER],
      [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
    ]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.#program, shader);
    }
    gl.linkProgram(this.#program);
    gl.useProgram(this.#program);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.enable(gl.DEPTH_TEST);
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  // `upright` is a rotation, column by column. Gives the number of triangles.
  async load(glb, upright) {
    const gl = this.#gl;
    if (!gl) throw new Error("This browser has no WebGL 2, so it cannot show the mesh.");
    const { tree, bytesOf } = parseGlb(glb);
    const { attributes, indices } = tree.meshes[0].primitives[0];
    const texture = await createImageBitmap(new Blob([bytesOf(tree.images[0])]));
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, gl.RGBA, gl.UNSIGNED_BYTE, texture);
    gl.generateMipmap(gl.TEXTURE_2D);
    const fill = (target, name, accessor) => {
      gl.bindBuffer(target, (this.#buffers[name] ??= gl.createBuffer()));
      gl.bufferData(target, bytesOf(accessor), gl.STATIC_DRAW);
    };
    for (const [name, number] of Object.entries(attributes)) {
      const accessor = tree.accessors[number];
      const place = gl.getAttribLocation(this.#program, name);
      fill(gl.ARRAY_BUFFER, name, accessor);
      gl.enableVertexAttribArray(place);
      gl.vertexAttribPointer(place, WIDTHS[accessor.type], accessor.componentType, false, 0, 0);
    }
    const corners = tree.accessors[indices];
    fill(gl.ELEMENT_ARRAY_BUFFER, "indices", corners);
    const { min, max } = tree.accessors[attributes.POSITION];
    const centre = min.map((low, axis) => (low + max[axis]) / 2);
    const radius = Math.hypot(...max.map((high, axis) => high - centre[axis]));
    this.#mesh = { corners, upright, centre, radius };
    this.#draw();
    return corners.count / 3;
  }

  look({ azimuth, elevation, zoom }) {
    const view = [azimuth, elevation, zoom].map(Number);
    if (String(view) === String(this.#view)) return;
    this.#view = view;
    this.#draw();
  }

  #draw() {
    if (!this.#mesh) return;
    const gl = this.#gl;
    const [azimuth, elevation, zoom] = this.#view;
    const { corners, upright, centre, radius } = this.#mesh;
    const [width, height] = [gl.canvas.clientWidth, gl.canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    const rows = cameraRows(azimuth, elevation);
    const turn = [0, 3, 6].flatMap((column) =>
      rows.map((row) => row.reduce((sum, value, k) => sum + value * upright[column + k], 0)),
    );
    const uniform = (name) => gl.getUniformLocation(this.#program, name);
    const side = zoom * Math.min(width, height);
    gl.uniformMatrix3fv(uniform("turn"), false, turn);
    gl.uniform3fv(uniform("centre"), centre);
    gl.uniform2f(uniform("stretch"), side / width, side / height);
    gl.uniform1f(uniform("radius"), radius);
    gl.clearColor(1, 1, 1, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, corners.count, corners.componentType, 0);
  }
}
