/** A provider for OpenFeature's server SDK. Each flag is a bandit, and its variants are the catalog's arms. */

import {
  ErrorCode,
  type EvaluationContext,
  type JsonValue,
  type Provider,
  type ResolutionDetails,
  type TrackingEventDetails,
} from "@openfeature/server-sdk";
import { Client, warn } from "./client.js";
import { invalid } from "./native.js";
import type { ClientOptions, Features, Id, PgtsError } from "./types.js";

export interface ProviderOptions extends Omit<ClientOptions, "bandit"> {
  /** The names of the bandits, which are also the flags' keys. */
  bandits: readonly string[];
}

const CODES: Partial<Record<PgtsError["code"], ErrorCode>> = {
  PGTS_UNAVAILABLE: ErrorCode.PROVIDER_NOT_READY,
};

/** It gives the same values as the server's own route for flags, but decides in this process. */
export class PgtsProvider implements Provider {
  readonly metadata = { name: "pgts" };
  readonly runsOn = "server";
  readonly #options: ProviderOptions;
  readonly #clients = new Map<string, Client>();

  constructor(options: ProviderOptions) {
    if (!Array.isArray(options?.bandits) || options.bandits.length === 0) {
      throw invalid("`bandits` must list the flags' keys");
    }
    this.#options = options;
  }

  async initialize(): Promise<void> {
    const { bandits, ...shared } = this.#options;
    const connect = async (bandit: string) => {
      this.#clients.set(bandit, await Client.connect({ ...shared, bandit }));
    };
    const results = await Promise.allSettled([...new Set(bandits)].map(connect));
    const failed = results.find((result) => result.status === "rejected");
    if (failed) {
      await this.onClose();
      throw failed.reason;
    }
  }

  async onClose(): Promise<void> {
    const clients = [...this.#clients.values()];
    this.#clients.clear();
    await Promise.all(clients.map((client) => client.close()));
  }

  /** A flag's client, for its `status`, `flush`, `reward` or `setKey`. */
  client(flag: string): Client | undefined {
    return this.#clients.get(flag);
  }

  async resolveBooleanEvaluation(flag: string, fallback: boolean, context: EvaluationContext) {
    return this.#resolve(flag, fallback, context, "boolean");
  }

  async resolveStringEvaluation(flag: string, fallback: string, context: EvaluationContext) {
    return this.#resolve(flag, fallback, context, "string");
  }

  async resolveNumberEvaluation(flag: string, fallback: number, context: EvaluationContext) {
    return this.#resolve(flag, fallback, context, "number");
  }

  async resolveObjectEvaluation<T extends JsonValue>(
    flag: string,
    fallback: T,
    context: EvaluationContext,
  ) {
    return this.#resolve(flag, fallback, context, "object");
  }

  /** The details are the event's properties, except `messageId`, which makes a repeat count once. */
  track(event: string, { targetingKey }: EvaluationContext, details: TrackingEventDetails = {}) {
    const { messageId, ...properties } = details;
    // The server gives an event to every bandit that lists it, so any one client can send it.
    const [client] = this.#clients.values();
    try {
      if (!targetingKey) throw invalid("its context has no `targetingKey`");
      if (!client) throw invalid("the provider is not connected");
      client.track(targetingKey, event, properties, { id: messageId as Id | undefined });
    } catch (cause) {
      // The SDK would hide the error.
      (this.#options.log ?? warn)(`the event "${event}" is lost: ${(cause as Error).message}`);
    }
  }

  /** Says that a visitor has logged in, which OpenFeature has no call for. */
  identify(unit: Id, anonymousId: Id): void {
    for (const client of this.#clients.values()) client.identify(unit, anonymousId);
  }

  #resolve<T>(
    flag: string,
    fallback: T,
    { targetingKey, ...context }: EvaluationContext,
    type: string,
  ): ResolutionDetails<T> {
    const failure = (errorCode: ErrorCode, errorMessage: string) => {
      return { value: fallback, reason: "ERROR", errorCode, errorMessage };
    };
    const client = this.#clients.get(flag);
    if (!client) return failure(ErrorCode.FLAG_NOT_FOUND, `"${flag}" is not in \`bandits\``);
    try {
      if (!targetingKey && client.needsUnit()) {
        return failure(ErrorCode.TARGETING_KEY_MISSING, "the bandit is sticky or lists events");
      }
      const decision = client.choose({
        unit: targetingKey || undefined,
        context: context as Features,
      });
      const { id, arm, payload, propensity, group } = decision;
      const value = payload ?? arm;
      if (typeof value !== type) {
        return failure(ErrorCode.TYPE_MISMATCH, `the value of arm "${arm}" is no ${type}`);
      }
      const flagMetadata = { decision: id, propensity, group };
      return { value: value as T, variant: arm, reason: "SPLIT", flagMetadata };
    } catch (cause) {
      const { code, message } = cause as PgtsError;
      return failure(CODES[code] ?? ErrorCode.GENERAL, message);
    }
  }
}
