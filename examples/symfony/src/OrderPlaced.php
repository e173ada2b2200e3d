<?php

declare(strict_types=1);

namespace App;

final class OrderPlaced
{
    public function __construct(public readonly string $id)
    {
    }
}
