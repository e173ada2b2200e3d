<?php

// Publishes an OrderPlaced as Bref's SNS transport does: php publish.php ORDER_ID

declare(strict_types=1);

use App\OrderPlaced;
use AsyncAws\Sns\SnsClient;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Stamp\BusNameStamp;
use Symfony\Component\Messenger\Transport\Serialization\Serializer;

require __DIR__.'/bootstrap.php';

$order = new OrderPlaced($argv[1] ?? throw new RuntimeException('Usage: php publish.php ORDER_ID'));
$encoded = Serializer::create()->encode(new Envelope($order, [new BusNameStamp('events')]));

(new SnsClient(['endpoint' => setting('AWS_ENDPOINT_URL')]))->publish([
    'TopicArn' => setting('TOPIC_ARN'),
    'Message' => $encoded['body'],
    'MessageAttributes' => ['Headers' => ['DataType' => 'String', 'StringValue' => json_encode($encoded['headers'])]],
])->resolve();
