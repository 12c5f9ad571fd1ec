// Talking to the server. It announces "server-lost" and "model-gone" on the window.
export const sleep = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export async function ask(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    dispatchEvent(new Event("server-lost"));
    throw new Error("The studio's server does not answer. This page goes on when it is back.");
  }
  if (response.ok) return response;
  if (response.status === 409) dispatchEvent(new Event("model-gone"));
  const { error } = await response.json();
  // A message that begins with a file's name keeps its case.
  throw new Error(options?.body ? error : error[0].toUpperCase() + error.slice(1));
}

export const askJson = async (address, options) => (await ask(address, options)).json();

// Keeps one result in step with an address. It works on one address at a time, and of those that
// come meanwhile only on the last. `work` gets the address, and a test of whether it still holds.
export class Follower {
  #work;
  #fail;
  #wanted = null;
  #started = null;
  #isBusy = false;
  idle = Promise.resolve();

  constructor(work, fail) {
    this.#work = work;
    this.#fail = fail;
  }

  follow(address) {
    this.#wanted = address;
    if (!this.#isBusy) this.idle = this.#catchUp();
  }

  forget() {
    this.#started = null;
  }

  async #catchUp() {
    this.#isBusy = true;
    while (this.#started !== this.#wanted) {
      const address = (this.#started = this.#wanted);
      const holds = () => {
        // Work that is given up must start again if its address comes back.
        if (address !== this.#wanted) this.forget();
        return address === this.#wanted;
      };
      try {
        await this.#work(address, holds);
      } catch (error) {
        if (holds()) this.#fail(error);
      }
    }
    this.#isBusy = false;
  }
}

export async function showBlob(image, blob) {
  const old = image.src;
  image.src = URL.createObjectURL(blob);
  URL.revokeObjectURL(old);
  await image.decode();
}
