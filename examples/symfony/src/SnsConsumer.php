<?php

declare(strict_types=1);

namespace App;

use Symfony\Component\Messenger\MessageBusInterface;
use Symfony\Component\Messenger\Stamp\ReceivedStamp;
use Symfony\Component\Messenger\Transport\Serialization\SerializerInterface;

/** Passes SNS notifications to a Messenger bus, and hands each failure to the republisher. */
final class SnsConsumer
{
    public function __construct(
        private readonly string $application,
        private readonly MessageBusInterface $bus,
        private readonly SerializerInterface $serializer,
        private readonly RetryExchange $retries,
    ) {
    }

    /** @param array<string, mixed> $notification the "Sns" part of a record in a Lambda event */
    public function consume(array $notification): void
    {
        $attributes = array_map(fn (array $attribute) => $attribute['Value'], $notification['MessageAttributes'] ?? []);
        if (($attributes['application_id'] ?? $this->application) !== $this->application) {
            return; // another application's retry
        }

        try {
            $envelope = $this->serializer->decode([
                'body' => $notification['Message'],
                'headers' => json_decode($attributes['Headers'] ?? '[]', true, flags: JSON_THROW_ON_ERROR),
            ]);
            $this->bus->dispatch($envelope->with(new ReceivedStamp('sns')));
        } catch (\Throwable $error) {
            $failures = (int) ($attributes['retry_attempt'] ?? 0) + 1;
            error_log("failure $failures: {$error->getMessage()}");

            // If this throws, the invocation fails and Lambda delivers the notification again.
            $this->retries->publish('retry_'.min(intdiv($failures - 1, 2), 2), $notification['Message'], [
                'SnsTopicArn' => $notification['TopicArn'],
                'application_id' => $this->application,
                'retry_attempt' => $failures,
                'x-delay' => 1 === $failures ? 0 : 15000,
                'Headers' => $attributes['Headers'] ?? '[]', // the message's type and stamps
            ]);
        }
    }
}
